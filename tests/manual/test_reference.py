"""The reference is what the code generates, and leaves nothing out."""

import re

import pytest

from docs.generate import DOCS, up_to_date
from matrix import database
from matrix.plan import keys

PAGES = sorted(page for page in DOCS.rglob("*.md") if "<!-- generated:" in page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_is_up_to_date(page):
    assert page.read_text() == up_to_date(page), "run: make docs"


def test_every_key_is_listed():
    text = "".join(page.read_text() for page in PAGES)
    listed = [key for key in keys.known() if not key.endswith(".name") and "roles." not in key]
    assert [key for key in listed if f"| `{key}` |" not in text and f"{key}." not in text] == []


def test_every_view_is_listed(tmp_path):
    text = (DOCS / "reference/views.md").read_text()
    with database.connect(tmp_path) as db:
        views = [view for (view,) in db.execute("SHOW TABLES").fetchall()]
    assert [view for view in views if f"# {view}\n" not in text] == []


def test_every_name_that_the_example_plugins_import_is_listed():
    code = "".join(file.read_text() for file in DOCS.parent.glob("examples/plugins/*.py"))
    names = ", ".join(re.findall(r"^from matrix import (.*)", code, re.MULTILINE)).split(", ")
    text = (DOCS / "reference/plugin-api.md").read_text()
    assert [name for name in names if f"### {name}\n" not in text] == []
