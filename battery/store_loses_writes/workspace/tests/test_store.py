import tempfile
import unittest

from stowage import Batch, Store


class StoreTest(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory())

    def test_survives_a_restart(self):
        with Store(self.folder) as store:
            store.write(Batch().put("a", "1").put("b", "2").delete("a"))
        with Store(self.folder) as store:
            self.assertEqual(store.scan(), [("b", "2")])

    def test_compaction_drops_deleted_keys(self):
        with Store(self.folder, flush_at=2) as store:
            for key in "abcd":
                store.put(key, key.upper())
            store.delete("b")
            store.compact()
            self.assertEqual(store.scan("a", "d"), [("a", "A"), ("c", "C")])
            self.assertEqual(store.stats().entries, 3)
