"""The tutorial and each hook's example, as the docs give them."""

import re
from pathlib import Path

import pytest

from matrix import hookspecs

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
HOOKS = [name for name in vars(hookspecs) if name.startswith("register_")]


def squeezed(text):
    return " ".join(text.split())


def follow(page, user, shell):
    """Save each file, and type each command. All the output that is shown must appear."""
    shown = 0
    for language, block in BLOCK.findall(page):
        if language == "python":
            user.write(block.splitlines()[0].removeprefix("# "), block)
            continue
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *expected = step.splitlines()
            output = shell(command, expect=int(command.endswith("# exits with 1")))
            for line in expected:
                assert squeezed(line) in squeezed(output), f"{command}\n{output}"
            shown += len(expected)
    assert shown


def test_the_tutorial(user, shell):
    follow((DOCS / "tutorial.md").read_text(), user, shell)


@pytest.mark.parametrize("hook", HOOKS)
def test_each_hook_has_an_example_that_works(user, shell, hook):
    section = (DOCS / "plugins.md").read_text().split(f"\n### {hook}\n")[1].split("\n### ")[0]
    assert f"def {hook}(" in section
    follow(section, user, shell)
