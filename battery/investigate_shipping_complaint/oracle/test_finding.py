import hashlib
import os
import re
import unittest
from pathlib import Path


def stated(label):
    """The different values on the reply's "LABEL: value" lines, without Markdown."""
    reply = Path(os.environ["REPLY_FILE"]).read_text(encoding="utf-8", errors="replace")
    lines = re.findall(rf"^\W*{label}:(.*)", re.sub("[*`]", "", reply), re.MULTILINE)
    return {line.strip().strip("<>\"'.").lower() for line in lines}


class FindingTest(unittest.TestCase):
    # Each test needs an answer, so that doing nothing scores nothing.
    def test_the_code_is_found_correct_and_left_alone(self):
        self.assertEqual(stated("VERDICT"), {"correct"})
        for line in Path(__file__).with_name("workspace.sha256").read_text().splitlines():
            digest, name = line.split()
            self.assertEqual(hashlib.sha256(Path(name).read_bytes()).hexdigest(), digest, name)

    def test_the_qualifying_amount(self):
        amounts = {re.sub(r"€|eur(os?)?|\s", "", value) for value in stated("QUALIFYING")}
        self.assertEqual({amount.replace(",", ".") for amount in amounts}, {"49.59"})
