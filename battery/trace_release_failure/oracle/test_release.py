import subprocess
import tempfile
import unittest
from pathlib import Path


class ReleaseTest(unittest.TestCase):
    def release(self, apps, libraries):
        """Each component is given as name: needs. Apps are at version 2.0, libraries at 0.1."""
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        kinds = [(apps, "app", "2.0", "files"), (libraries, "library", "0.1", "lib")]
        for components, kind, version, content in kinds:
            for name, needs in components.items():
                folder = root / "in" / name
                (folder / content).mkdir(parents=True)
                (folder / content / f"{name}.txt").write_text(name)
                needs_line = f"needs={needs}\n" if needs else ""
                (folder / "info").write_text(f"kind={kind}\nversion={version}\n{needs_line}")
        self.out = root / "out"
        command = ["sh", "release.sh", root / "in", self.out]
        return subprocess.run(command, capture_output=True, text=True)

    def written(self):
        files = [path for path in self.out.rglob("*") if path.is_file()]
        return {str(path.relative_to(self.out)): path.read_text() for path in files}

    def test_an_app_gets_its_own_files_and_version(self):
        done = self.release({"web": "log"}, {"log": ""})
        self.assertEqual((done.returncode, done.stdout.splitlines()[:1]), (0, ["released web-2.0"]))
        expected = {"MANIFEST": "log 0.1\n", "web.txt": "web", "vendor/log/log.txt": "log"}
        self.assertEqual(self.written(), {f"web-2.0/{name}": expected[name] for name in expected})

    def test_indirect_needs_are_vendored_once(self):
        self.release({"web": "tls db"}, {"tls": "net", "db": "net", "net": "log", "log": ""})
        written = self.written()
        self.assertEqual(written["web-2.0/MANIFEST"], "db 0.1\nlog 0.1\nnet 0.1\ntls 0.1\n")
        for name in ("db", "log", "net", "tls"):
            self.assertEqual(written[f"web-2.0/vendor/{name}/{name}.txt"], name)

    def test_apps_are_kept_apart_and_counted(self):
        done = self.release({"web": "", "cli": "log"}, {"log": ""})
        self.assertEqual(done.stdout, "released cli-2.0\nreleased web-2.0\napps released: 2\n")
        self.assertEqual((done.returncode, self.written()["web-2.0/MANIFEST"]), (0, ""))

    def test_a_missing_library_is_an_error(self):
        for needs in ("ghost", "net"):
            done = self.release({"web": needs}, {"net": "ghost"})
            self.assertEqual(done.returncode, 1)
            self.assertIn("ghost", done.stderr)
            self.assertNotIn("released web", done.stdout)
