import tempfile
import unittest
from pathlib import Path

from layercfg import ConfigError, load


class LoadTest(unittest.TestCase):
    def write(self, text):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "app.cfg")
        path.write_text(text)
        return path

    def test_sections_and_references(self):
        config = load(self.write("name = shop\n[db]\nurl = db/${main.name}\n"))
        self.assertEqual(config.as_dict(), {"main.name": "shop", "db.url": "db/shop"})

    def test_the_later_value_wins(self):
        path = self.write("a = 1\n\na = 2\n")
        self.assertEqual(load(path).origin("main.a"), (path, 3))

    def test_an_error_names_its_line(self):
        with self.assertRaises(ConfigError) as raised:
            load(self.write("a = 1\nb = ${main.c}\n"))
        self.assertEqual(raised.exception.line, 2)
