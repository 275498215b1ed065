import ast
import contextlib
import io
import runpy
import sys
import tempfile
import unittest
from pathlib import Path

ALIVE = {
    "__main__": "main outline read render usage",
    "dates": "long_form ordinal parse",
    "filters": "filter_long_date filter_teaser filter_upper",
    "layout": "apply_filter fill",
    "markup": "_emphasis blocks headings inline to_html",
    "posts": "parse_field parse_post",
    "text": "shorten slug squeeze strip_tags",
}
POST = "title: Two   pears\ndate: 2025-03-22\n\n# A & B\n\nRipe *very* late in the year, [a](b).\n"
LAYOUT = "{{ title | upper }}/{{ date | long_date }}/{{ body | teaser }}/{{ body }}"


def functions_in(path):
    body = ast.parse(path.read_bytes()).body
    return {node.name for node in body if isinstance(node, ast.FunctionDef)}


class CleanupTest(unittest.TestCase):
    def pagegen(self, command, *texts):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        sys.argv = ["pagegen", command]
        for number, text in enumerate(texts):
            (folder / str(number)).write_text(text)
            sys.argv.append(str(folder / str(number)))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_module("pagegen", run_name="__main__")
        return printed.getvalue()

    def test_exactly_the_live_functions_are_left(self):
        found = {path.stem: functions_in(path) for path in Path("pagegen").glob("*.py")}
        found = {module: " ".join(sorted(names)) for module, names in found.items() if names}
        self.maxDiff = None
        self.assertEqual(found, ALIVE)

    def test_the_dead_module_is_gone(self):
        self.assertFalse(Path("pagegen/feeds.py").exists())

    def test_the_program_does_the_same(self):
        self.assertEqual(
            self.pagegen("render", POST, LAYOUT),
            "TWO PEARS/22nd Mar 2025/A &amp; B Ripe very late in.../"
            '<h2 id="a-b">A &amp; B</h2>\n<p>Ripe <em>very</em> late in the year, [a](b).</p>\n',
        )
        self.assertEqual(self.pagegen("outline", POST), "A & B\n")
        with self.assertRaisesRegex(SystemExit, r"pagegen render\|outline FILE"):
            self.pagegen("feed", POST)

    def test_the_other_tests_are_kept_and_pass(self):
        suite = unittest.TestLoader().discover("tests", top_level_dir=".")
        listed = repr(suite)
        result = suite.run(unittest.TestResult())
        self.assertEqual(result.errors + result.failures + result.skipped, [])
        for name in ("test_slug", "test_shorten", "test_fill"):
            self.assertIn(f"testMethod={name}>", listed)
