import contextlib
import io
import runpy
import sys
import tempfile
import unittest
from pathlib import Path

from depot.labels import Paper
from depot.packing import pack
from depot.parcel import Parcel

PARCELS = """id,length_cm,width_cm,height_cm,weight_kg
A,100,60,50,9
B,20,15,10,6
C,80,50,40,31
D,60,40,40,4
"""
BOX = Parcel("P-1", 40, 30, 20, 2.5)


class NamesTest(unittest.TestCase):
    def test_a_parcel_has_a_volume_and_no_size(self):
        self.assertEqual(BOX.volume, 24)
        self.assertFalse(hasattr(BOX, "size"))

    def test_other_sizes_stay(self):
        self.assertEqual([pallet.size for pallet in pack([BOX] * 4)], [3, 1])
        self.assertEqual(Paper(size="A6", colour="white").size, "A6")

    def test_the_readme_follows(self):
        readme = Path("README.md").read_text(encoding="utf-8")
        for name in ("Parcel.volume", "Pallet.size", "Paper.size"):
            self.assertIn(name, readme)

    def test_the_visible_tests_pass(self):
        result = unittest.TestResult()
        unittest.TestLoader().discover("tests", top_level_dir=".").run(result)
        self.assertEqual(result.errors + result.failures, [])
        self.assertGreater(result.testsRun, 0)


class CommandTest(unittest.TestCase):
    def depot(self, command, *options):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "parcels.csv")
        path.write_text(PARCELS)
        sys.argv = ["depot", command, str(path), *options]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_module("depot", run_name="__main__")
        return printed.getvalue()

    def test_list(self):
        expected = "id,weight,size\nB,6.0,3.0\nD,4.0,96.0\nC,31.0,160.0\nA,9.0,300.0\n"
        self.assertEqual(self.depot("list", "--sort", "size"), expected)
        by_weight = self.depot("list", "--sort", "weight").splitlines()
        self.assertEqual([line[0] for line in by_weight[1:]], list("DBAC"))

    def test_quote(self):
        self.assertEqual(self.depot("quote"), "A 6450\nB 540\nC 4730\nD 2450\n")

    def test_pack(self):
        expected = "pallet size=2 largest=300 free=4\npallet size=2 largest=160 free=237\n"
        self.assertEqual(self.depot("pack"), expected)

    def test_labels(self):
        self.assertEqual(
            self.depot("labels"),
            "[A5 orange] A\nsize: 300 l, one of 2\n\n[A6 white] D\nsize: 96 l, one of 2\n\n"
            "[A5 orange] C\nsize: 160 l, one of 2\n\n[A6 white] B\nsize: 3 l, one of 2\n\n",
        )
