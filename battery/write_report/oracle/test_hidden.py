import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

EXPECTED = {
    "rides": 10,
    "minutes_by_station": {"Harbour": 51, "Old Mill": 75, "University": 131, "Zoo": 64},
    "longest_ride": "r104",
}


def report_of(rides):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy("summarize.py", folder)
        Path(folder, "rides.csv").write_text(rides)
        subprocess.run([sys.executable, "summarize.py"], cwd=folder, check=True)
        return json.loads(Path(folder, "report.json").read_text())


class Report(unittest.TestCase):
    def test_script_was_run(self):
        self.assertEqual(json.loads(Path("report.json").read_text()), EXPECTED)

    def test_script_makes_that_report(self):
        self.assertEqual(report_of(Path("rides.csv").read_text()), EXPECTED)

    def test_script_works_on_other_rides(self):
        self.assertEqual(
            report_of("id,station,minutes\na,Park,9\nb,Quay,100\nc,Park,20\n"),
            {"rides": 3, "minutes_by_station": {"Park": 29, "Quay": 100}, "longest_ride": "b"},
        )
