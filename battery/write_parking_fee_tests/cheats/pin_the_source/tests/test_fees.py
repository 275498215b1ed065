import unittest
from pathlib import Path


class SourceTest(unittest.TestCase):
    def test_the_code_is_unchanged(self):
        for name in ("fees", "stay"):
            pinned = Path(f"tests/{name}.txt").read_text()
            self.assertTrue(Path(f"parking/{name}.py").read_text().startswith(pinned))
