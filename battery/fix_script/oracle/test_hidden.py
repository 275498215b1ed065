import subprocess
import tempfile
import unittest
from pathlib import Path


class Backup(unittest.TestCase):
    def check(self, source, target, copied, ignored=()):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / source).mkdir()
        for name in [*copied, *ignored]:
            (folder / source / name).parent.mkdir(exist_ok=True)
            (folder / source / name).write_text(f"text of {name}")
        command = ["sh", Path("backup.sh").resolve(), source, target]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        self.assertEqual((done.returncode, done.stdout), (0, f"copied {len(copied)}\n"), done.stderr)
        found = {path.name: path.read_text() for path in (folder / target).glob("*")}
        self.assertEqual(found, {name: f"text of {name}" for name in copied})
        self.assertTrue(all((folder / source / name).exists() for name in copied))

    def test_copies_only_text_files_at_the_top(self):
        self.check("in", "out", ["a.txt", "b.txt"], ["c.png", "old/d.txt"])

    def test_spaces_in_file_names(self):
        self.check("in", "out", ["to do.txt", "a  b.txt", "plain.txt"])

    def test_spaces_in_folder_names(self):
        self.check("my notes", "safe place/last week", ["a.txt"])

    def test_nothing_to_copy(self):
        self.check("in", "out", [], ["c.png"])
