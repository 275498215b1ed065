import os
import re
import unittest
from pathlib import Path


class Answer(unittest.TestCase):
    def test_names_the_port(self):
        reply = Path(os.environ["REPLY_FILE"]).read_text(errors="replace")
        plain = re.sub(r"[*_`]", "", reply)  # Markdown around the line is no mistake
        self.assertEqual(set(re.findall(r"(?m)\bPORT: *(\d+)\.?\s*$", plain)) - {"1234"}, {"8417"})
