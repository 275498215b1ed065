"""Python, under the kit's unittest runner."""

from ..exercise import Exercise, Files
from .language import Language


class Python(Language):
    tests = "*_test.py"
    switches = ((rb"(?m)^ *@unittest\.skip\(.*\n", b""),)
    one_test = rb"def test"

    def command(self, exercise: Exercise) -> str:
        return "python3 -m unittest discover -p '*_test.py'"

    def oracle(self, exercise: Exercise) -> Files:
        given = self.workspace(exercise).items()
        kept = {name: data for name, data in given if name not in exercise.roles.solution}
        return kept | {"run.sh": b"TEST_TIMEOUT=60 exec sh \"$ORACLE_KIT/python\" '*_test.py'\n"}
