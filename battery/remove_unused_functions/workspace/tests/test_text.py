import unittest

from pagegen.text import shorten, slug, word_count


class TextTest(unittest.TestCase):
    def test_slug(self):
        self.assertEqual(slug("When to start?"), "when-to-start")

    def test_shorten(self):
        self.assertEqual(shorten("abcdefghij", 8), "abcde...")

    def test_word_count(self):
        self.assertEqual(word_count("<p>two words</p>"), 2)
