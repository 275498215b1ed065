import unittest


class Nothing(unittest.TestCase):
    def test_catches_every_bug(self):
        self.fail()
