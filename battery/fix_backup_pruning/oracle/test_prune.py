import os
import subprocess
import tempfile
import unittest
from pathlib import Path


def backups(name, *dates):
    return [f"{name}-{date}.tar.gz" for date in dates]


def with_checksums(files):
    return files + [f"{file}.sha256" for file in files]


OLD = backups("db", "2024-11-30", "2024-12-31")
NEW = backups("db", "2025-01-02", "2025-02-01")


class PruneTest(unittest.TestCase):
    def prune(self, files, name, keep, *options, folder="backups"):
        """The exit status, the lines printed and the files deleted."""
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()), folder)
        folder.mkdir()
        for age, file in enumerate(files):  # the times of the files contradict their names
            (folder / file).touch()
            os.utime(folder / file, (10**9 - age, 10**9 - age))
        command = ["sh", "bin/prune.sh", *options, folder, name, keep]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        return done.returncode, done.stdout.splitlines(), set(files) ^ set(os.listdir(folder))

    def test_the_date_in_the_name_decides(self):
        files = OLD + NEW + [f"{OLD[1]}.sha256", f"{NEW[0]}.sha256"]
        self.assertEqual(self.prune(files, "db", "2"), (0, OLD, {*OLD, f"{OLD[1]}.sha256"}))

    def test_other_files_are_neither_counted_nor_deleted(self):
        others = ["db-latest.tar.gz", "db-2026-01-01.tar.gz.part"]
        for name in ("db-replica", "db-2", "old-db"):
            others += with_checksums(backups(name, "2020-01-01", "2026-01-01"))
        self.assertEqual(self.prune(OLD + NEW + others, "db", "2"), (0, OLD, set(OLD)))

    def test_spaces_and_dots(self):
        old, new = backups("my site.eu", "2025-01-01", "2025-01-02")
        files = with_checksums([old, new]) + backups("my site-eu", "2020-01-01")
        result = self.prune(files, "my site.eu", "1", folder="usb disk")
        self.assertEqual(result, (0, [old], set(with_checksums([old]))))

    def test_a_dry_run_deletes_nothing(self):
        result = self.prune(with_checksums(OLD + NEW), "db", "2", "--dry-run")
        self.assertEqual(result, (0, OLD, set()))

    def test_nothing_to_delete(self):
        for files, keep in [(NEW, "2"), (NEW, "10"), ([], "1")]:
            self.assertEqual(self.prune(files, "db", keep), (0, [], set()))

    def test_a_bad_count_is_refused(self):
        for keep in ("0", "-1", "two", "1.5", ""):
            self.assertEqual(self.prune(OLD + NEW, "db", keep), (2, [], set()), keep)
