import unittest

from paging import page, page_count


class Paging(unittest.TestCase):
    def test_counts_full_and_partly_filled_pages(self):
        self.assertEqual([page_count(n, 3) for n in range(8)], [0, 1, 1, 1, 2, 2, 2, 3])

    def test_counts_fewer_items_than_a_page(self):
        self.assertEqual(page_count(1, 50), 1)

    def test_pages_hold_every_item_once(self):
        pages = [page(list(range(7)), number, 3) for number in (1, 2, 3)]
        self.assertEqual(pages, [[0, 1, 2], [3, 4, 5], [6]])

    def test_only_existing_pages_are_given(self):
        self.assertEqual(page([1, 2, 3], 2, 2), [3])
        for items, number in [([1, 2, 3], 0), ([1, 2, 3], 3), ([1, 2], 2), ([], 1)]:
            self.assertRaises(IndexError, page, items, number, 2)
