import contextlib
import io
import tempfile
import unittest

from meterbill.cli import main


class CliTest(unittest.TestCase):
    def test_usage_is_billed(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            for command in [
                "open --account C1 --name Mill --plan basic",
                "use --account C1 --units 140",
                "bill",
                "report aging",
            ]:
                self.assertEqual(main([f"{folder}/j", *command.split(), "--day", "2024-02-01"]), 0)
        self.assertIn("C1,14.16,0.00,0.00,0.00", printed.getvalue())
