import json
import os
import random
import shutil
import tempfile
import unittest
from pathlib import Path

from stowage import Batch, Store


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.log = self.folder / "wal.log"
        self.now = 100
        self.store = None
        self.reopen()
        self.addCleanup(lambda: self.store.close())

    def reopen(self, **options):
        if self.store is not None:
            self.store.close()
        self.store = Store(self.folder, clock=lambda: self.now, **options)

    def segment(self, **values):
        for key, value in values.items():
            self.store.delete(key) if value is None else self.store.put(key, value)
        self.store.flush()

    def holds(self, **expected):
        self.assertEqual(list(self.store.scan()), sorted(expected.items()))
        self.assertEqual({k: v for k in "abcdef" if (v := self.store.get(k)) is not None}, expected)

    def power_cut(self, log):
        self.store.close()
        self.store = None
        self.log.unlink()  # overwriting would make some file systems wait for the disk
        self.log.write_bytes(log)
        self.reopen()


class Merges(Case):
    def test_deletion_outlives_a_partial_merge(self):
        self.segment(a="old")
        self.segment(a=None)
        self.segment(b="1")
        self.store.merge(1, 3)
        self.holds(b="1")

    def test_expired_value_hides_older_ones(self):
        self.segment(a="old")
        self.store.put("a", "brief", ttl=5)
        self.now += 4
        self.holds(a="brief")
        self.now += 1
        self.holds()
        self.segment(b="1")
        self.holds(b="1")
        self.store.merge(1, 2)
        self.holds(b="1")

    def test_merged_segment_keeps_its_place(self):
        for value in "1234":
            self.segment(a=value)
        self.store.merge(1, 3)
        self.holds(a="4")
        self.store.merge(0, 2)
        self.reopen()
        self.holds(a="4")
        self.assertEqual((self.store.stats().segments, self.store.stats().entries), (2, 2))

    def test_merge_with_the_oldest_reclaims_space(self):
        self.segment(a="1", b="1", c="1")
        self.store.put("b", "brief", ttl=1)
        self.segment(a=None)
        self.segment(d="1")
        self.now += 1
        self.store.merge(0, 2)
        self.assertEqual(self.store.stats().entries, 2)
        self.segment(c=None, d=None)
        self.store.compact()
        self.assertEqual(self.store.stats().entries, 0)
        self.holds()


class Restarts(Case):
    def test_write_after_a_restart_with_an_empty_log_wins(self):
        self.segment(b="1", c="1", a="old")
        self.reopen()
        self.store.put("a", "new")
        self.holds(a="new", b="1", c="1")
        self.store.compact()
        self.holds(a="new", b="1", c="1")

    def test_log_cut_at_every_byte(self):
        self.store.put("a", "1")
        first = os.path.getsize(self.log)
        self.store.write(Batch().put("b", "2").delete("a").put("c", "3"))
        whole = self.log.read_bytes()
        for size in range(len(whole) + 1):
            kept = {} if size < first else {"a": "1"} if size < len(whole) else {"b": "2", "c": "3"}
            self.power_cut(whole[:size])
            self.holds(**kept)
            self.store.put("d", "later")
            self.reopen()
            self.holds(**kept, d="later")
            self.assertEqual(self.store.stats().segments, 0)

    def test_garbled_last_record(self):
        self.store.put("a", "1")
        for value in "xy":
            self.store.write(Batch().put("b", "2").put("c", "3"))
            self.power_cut(self.log.read_bytes()[:-1] + b"\xff")
            self.store.put("d", value)
            self.reopen()
            self.holds(a="1", d=value)

    def test_directory_written_before_the_fix(self):
        self.store.close()
        self.store = None
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        for name, data in json.loads(Path(__file__).with_name("old_store.json").read_text()).items():
            (self.folder / name).write_bytes(bytes.fromhex(data))
        self.reopen()
        self.holds(a="1", c="3")
        self.store.put("c", "new")
        self.store.compact()
        self.holds(a="1", c="new")


class RandomUse(Case):
    def test_agrees_with_a_dict(self):
        rng = random.Random(7)
        model = {}
        self.reopen(flush_at=2, max_segments=4)
        for step in range(250):
            key, roll = rng.choice("abcdef"), rng.random()
            if roll < 0.5:
                ttl = rng.choice([None, None, 3])
                self.store.put(key, str(step), ttl)
                model[key] = (str(step), self.now + (ttl or 10**6))
            elif roll < 0.7:
                self.store.delete(key)
                model.pop(key, None)
            elif roll < 0.85:
                self.now += 1
            else:
                self.reopen(flush_at=2, max_segments=4)
            self.holds(**{k: value for k, (value, end) in model.items() if self.now < end})
            self.assertLessEqual(self.store.stats().segments, 4)
