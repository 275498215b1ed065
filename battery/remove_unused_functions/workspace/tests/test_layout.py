import unittest

from pagegen import layout


class LayoutTest(unittest.TestCase):
    def test_fill(self):
        self.assertEqual(layout.fill("{{ a | upper }}{{ b }}", {"a": "x"}), "X")

    def test_fields_used(self):
        self.assertEqual(layout.fields_used("{{ b }} {{ a | upper }}"), ["a", "b"])
