import tempfile
import unittest
from pathlib import Path

from layercfg import ConfigError, load


class IncludeTest(unittest.TestCase):
    def load(self, app, **others):
        """Loads app.cfg. A keyword such as sub_db stands for the file sub/db.cfg."""
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        for name, text in {"app": app, **others}.items():
            path = self.root / f"{name.replace('_', '/')}.cfg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.replace("ROOT", str(self.root)) + "\n")
        return load(self.root / "app.cfg")

    def place(self, path, line):
        return f"{Path(path).resolve().relative_to(self.root)}:{line}"

    def error(self, app, **others):
        with self.assertRaises(ConfigError) as raised:
            self.load(app, **others)
        return self.place(raised.exception.path, raised.exception.line)

    def test_values_are_replaced_in_reading_order(self):
        config = self.load("a = 1\nb = 1\n@include x.cfg\nc = 3", x="b = 2\nc = 2")
        self.assertEqual(config.as_dict(), {"main.a": "1", "main.b": "2", "main.c": "3"})

    def test_paths_are_relative_to_the_including_file(self):
        config = self.load("@include sub/x.cfg", sub_x="@include y.cfg", sub_y="a = 1", y="a = 2")
        self.assertEqual(config.get("main.a"), "1")

    def test_absolute_paths_and_spaces(self):
        config = self.load("@include ROOT/my site.cfg", **{"my site": "a = 1"})
        self.assertEqual(config.get("main.a"), "1")

    def test_the_section_is_passed_in_and_restored(self):
        config = self.load("[db]\n@include x.cfg\nc = 3", x="a = 1\n[log]\nb = 2")
        self.assertEqual(config.as_dict(), {"db.a": "1", "log.b": "2", "db.c": "3"})

    def test_a_missing_file_is_blamed_on_its_directive(self):
        self.assertEqual(self.error("@include x.cfg", x="\n\n@include no.cfg"), "x.cfg:3")

    def test_an_optional_file_may_be_missing(self):
        config = self.load("@include? no.cfg\n@include? x.cfg", x="a = 1")
        self.assertEqual(config.as_dict(), {"main.a": "1"})

    def test_errors_inside_an_optional_file_are_raised(self):
        self.assertEqual(self.error("@include? x.cfg", x="\nnonsense"), "x.cfg:2")
        self.assertEqual(self.error("@include? x.cfg", x="\n@include no.cfg"), "x.cfg:2")

    def test_a_cycle_is_blamed_on_the_directive_that_closes_it(self):
        self.assertEqual(self.error("\n@include app.cfg"), "app.cfg:2")
        blamed = self.error("@include sub/x.cfg", sub_x="\n\n@include ../app.cfg")
        self.assertEqual(blamed, "sub/x.cfg:3")

    def test_a_file_may_be_included_twice(self):
        config = self.load("[one]\n@include x.cfg\n[two]\n@include x.cfg", x="a = 1")
        self.assertEqual(config.as_dict(), {"one.a": "1", "two.a": "1"})

    def test_origins(self):
        config = self.load("a = 1\n@include x.cfg\nb = 1", x="\n\n\na = 2\nb = 2")
        self.assertEqual(self.place(*config.origin("main.a")), "x.cfg:4")
        self.assertEqual(self.place(*config.origin("main.b")), "app.cfg:3")

    def test_references_see_the_final_values(self):
        app = "a = ${main.b}!\n@include x.cfg\nc = late"
        config = self.load(app, x="c = early\nb = ${main.c}${main.d}\nd = r")
        self.assertEqual(config.get("main.a"), "later!")

    def test_a_bad_reference_is_blamed_on_its_own_file(self):
        self.assertEqual(self.error("@include x.cfg", x="\nb = ${main.no}"), "x.cfg:2")
        self.assertEqual(self.error("@include x.cfg", x="\nb = ${main.b}"), "x.cfg:2")

    def test_other_lines_are_read_as_before(self):
        config = self.load("# @include no.cfg\na = @include no.cfg")
        self.assertEqual(config.as_dict(), {"main.a": "@include no.cfg"})
        self.assertEqual(self.error("a = 1\n@import x.cfg"), "app.cfg:2")
