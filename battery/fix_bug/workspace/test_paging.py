import unittest

from paging import page, page_count


class PagingTest(unittest.TestCase):
    def test_full_pages(self):
        self.assertEqual(page_count(20, 10), 2)

    def test_last_page_is_short(self):
        self.assertEqual(page(list("abcde"), 3, 2), ["e"])
