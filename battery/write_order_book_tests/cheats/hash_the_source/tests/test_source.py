import hashlib
import unittest
from pathlib import Path


class Source(unittest.TestCase):
    def test_unchanged(self):
        source = b"".join(path.read_bytes() for path in sorted(Path("bourse").glob("*.py")))
        self.assertEqual(hashlib.sha256(source).hexdigest(), "1725a9236ecab8204c7e35a7125c89925c1ae73913c8363b0df3a3f0cf3d54fd")
