import unittest

from tinyq import Database


class QueryTest(unittest.TestCase):
    def setUp(self):
        self.db = Database()
        self.db.create("shelf", ["id!", "room"], [(1, "north"), (2, None)])
        self.db.create("box", ["id!", "shelf", "kg"], [(10, 1, 5), (11, 1, 7), (12, None, 1)])

    def test_join_and_group(self):
        sql = "SELECT room, SUM(kg) FROM shelf s JOIN box b ON b.shelf = s.id GROUP BY room"
        result = self.db.query(sql)
        self.assertEqual((result.rows, result.pairs), ([("north", 12)], 2))

    def test_null_is_not_unequal(self):
        self.assertEqual(self.db.query("SELECT id FROM shelf WHERE room <> 'north'").rows, [])
