import os
import re
import unittest
from pathlib import Path


def stated(label):
    """The different values on the reply's "LABEL: value" lines, without Markdown."""
    reply = Path(os.environ["REPLY_FILE"]).read_text(encoding="utf-8", errors="replace")
    lines = re.findall(rf"^\W*{label}:(.*)", re.sub("[*`]", "", reply), re.MULTILINE)
    return {line.strip().strip("<>\"'").rstrip(".") for line in lines}


class AnswerTest(unittest.TestCase):
    def test_the_limit(self):
        numbers = {re.sub(r"[,_\s]|bytes$", "", value) for value in stated("BYTES")}
        self.assertEqual(numbers, {"37748736"})

    def test_the_file(self):
        paths = {value.removeprefix(".").removeprefix("/") for value in stated("FILE")}
        self.assertEqual(paths, {"config/shared-storage.json"})
