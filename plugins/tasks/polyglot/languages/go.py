"""Go, under `go test`."""

from ..exercise import Exercise, Files
from .language import Language


class Go(Language):
    requires = ("go",)
    tests = "*_test.go"
    one_test = rb"(?m)^func Test\w*\(\w+ \*testing\.T\)"
    report, reporting = "go", '-v > "$REPORTS/out"'
    untrusted = ("*_test.go", "go.work")

    def command(self, exercise: Exercise) -> str:
        return "go test ./..."

    def test_files(self, exercise: Exercise) -> Files:
        files = super().test_files(exercise).items()
        return {name: data for name, data in files if not data.startswith(b"//go:build bonus")}
