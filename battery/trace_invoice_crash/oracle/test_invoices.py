import contextlib
import io
import json
import runpy
import sys
import tempfile
import unittest
from pathlib import Path

DEFAULTS = {
    "base_cents": 1000,
    "tax": {"country": "NL", "class": "standard"},
    "meters": {"storage": {"included": 0, "unit_cents": 100}},
}
PLANS = {"plain": {}, "video": {"meters": {"minutes": {"included": 0, "unit_cents": 10}}}}


def billing(*arguments):
    """The lines that the command prints, or None when it stops with an error."""
    sys.argv = ["billing", *arguments]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            runpy.run_module("billing", run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                return None
        except Exception:
            return None
    return printed.getvalue().splitlines()


class InvoiceTest(unittest.TestCase):
    def bill_two(self, plan, meter, terms):
        """Bills ten units each to A, which has these terms, and to B, which has none."""
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        customers = [{"id": "A", "plan": plan, "terms": terms}, {"id": "B", "plan": plan}]
        (folder / "plans.json").write_text(json.dumps({"defaults": DEFAULTS, "plans": PLANS}))
        (folder / "customers.json").write_text(json.dumps(customers))
        (folder / "usage.csv").write_text(f"customer,meter,units\nA,{meter},10\nB,{meter},10\n")
        return billing(str(folder))

    def test_last_nights_run(self):
        expected = [
            "C-100 net=5700 tax=1083 total=6783",
            "C-200 net=1500 tax=105 total=1605",
            "C-300 net=1400 tax=350 total=1750",
            "C-400 net=5900 tax=1121 total=7021",
            "C-500 net=2000 tax=380 total=2380",
        ]
        self.assertEqual(billing("data"), expected)
        self.assertEqual(billing("data", "--only", "C-300"), [expected[2]])

    def test_a_tax_class_stays_with_its_customer(self):
        lines = self.bill_two("plain", "storage", {"tax": {"class": "reduced"}})
        self.assertEqual(lines, ["A net=2000 tax=180 total=2180", "B net=2000 tax=420 total=2420"])

    def test_a_price_over_the_defaults_stays_with_its_customer(self):
        lines = self.bill_two("plain", "storage", {"meters": {"storage": {"unit_cents": 0}}})
        self.assertEqual(lines, ["A net=1000 tax=210 total=1210", "B net=2000 tax=420 total=2420"])

    def test_a_price_over_the_plan_stays_with_its_customer(self):
        lines = self.bill_two("video", "minutes", {"meters": {"minutes": {"unit_cents": 0}}})
        self.assertEqual(lines, ["A net=1000 tax=210 total=1210", "B net=1100 tax=231 total=1331"])

    def test_a_missing_rate_is_still_an_error(self):
        for tax in ({"country": "DK", "class": "reduced"}, {"country": "ZZ"}):
            self.assertIsNone(self.bill_two("plain", "storage", {"tax": tax}))
