"""The tree and the manual are as docs/design.md says."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
ROWS = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs/design.md").read_text(), re.MULTILINE)
LAYERS = [name for row in ROWS for name in re.findall(r"`(\w+)`", row)]


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "matrix":
            yield from node.module.split(".")[1:2] or [name.name for name in node.names]


def test_imports_run_one_way():
    against = []
    for file in (ROOT / "matrix").rglob("*.py"):
        own = file.relative_to(ROOT / "matrix").parts[0].removesuffix(".py")
        if not own.startswith("__"):
            allowed = {*LAYERS[: LAYERS.index(own) + 1], "__version__"}
            against += [(str(file), name) for name in imported(file) if name not in allowed]
    assert against == []


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            file = page.parent / target if target else page
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append((page.name, target, anchor))
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
