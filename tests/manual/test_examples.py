"""The manual's examples, run as they stand.

A `console` block is run, and must print what it shows. So are the commands that open each file in
examples/plugins. The commands in an `sh` block need a real model or earlier results, so they are
only parsed, with their keys.
"""

import ast
import re
import shlex
import textwrap
from pathlib import Path

import pytest

from matrix import cli, database, hookspecs
from matrix.database.query import run_query
from matrix.plan.layers import declare
from tests.synthetic import Outcome, arm, fill, plan, sketch

ROOT = Path(__file__).parents[2]
HOW_TO = ROOT / "docs/how-to"
EXAMPLES = ROOT / "examples"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# (\S+\.(?:py|yaml))\b")  # the first line of a block to be saved
HOOKS = [name for name in vars(hookspecs) if name.startswith("register_")]
PLUGIN_SECTIONS = (HOW_TO / "write-a-plugin.md").read_text().split("\n## ")


def comparable(text):
    """Drop what differs from run to run: the width of columns, and the time of day."""
    return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "NOW", " ".join(text.split()))


def save_files(text, user):
    for _, block in BLOCK.findall(text):
        if name := FILE_NAME.match(block):
            user.write(name[1], block)


def follow(text, user, shell):
    """Save each file, and type each command. All the output that is shown must appear."""
    (user.folder / "examples").symlink_to(EXAMPLES)
    shown = 0
    for match in BLOCK.finditer(text):
        save_files(match[0], user)
        steps = re.split(r"^\$ ", match[2], flags=re.MULTILINE)[1:] if match[1] == "console" else []
        for step in steps:
            command, *expected = step.replace("\\\n", "").splitlines()
            expected = [line for line in expected if line.strip() != "..."]
            output = shell(f"exec 2>&1; {command}", expect=int(command.endswith("# exits with 1")))
            for line in expected:
                assert comparable(line) in comparable(output), f"{command}\n{output}"
            shown += len(expected)
    assert shown


def blocks(page, language):
    return [block for kind, block in BLOCK.findall(page.read_text()) if kind == language]


def name_of(page):
    return page.stem


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "console") and page.stem != "write-a-plugin"],
    ids=name_of,
)
def test_a_page_prints_what_it_shows(page, user, shell):
    follow(page.read_text(), user, shell)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=name_of)
def test_the_other_commands_are_understood(page, user, monkeypatch):
    monkeypatch.chdir(user.folder)
    save_files(page.read_text(), user)
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    commands = [shlex.split(part, comments=True) for line in lines for part in line.split(" && ")]
    for _, name, *rest in [words for words in commands if words[:1] == ["matrix"]]:
        args = cli.parser_of(name).parse_intermixed_args(rest)
        if name == "run":
            declare(args.overrides)


def test_the_first_plugin(user, shell):
    follow(PLUGIN_SECTIONS[0], user, shell)


def as_section(file):
    """Write an example plugin as a page would show it: its code, and then its commands."""
    code = file.read_text()
    _, _, commands = ast.get_docstring(ast.parse(code)).partition("try it:\n\n")
    console = textwrap.dedent(commands)
    return f"```python\n# plugins/{file.name}\n{code}```\n```console\n{console}\n```"


def section_on(hook):
    files = sorted(EXAMPLES.glob("plugins/*.py"), reverse=True)  # curt.py, with two hooks, is late
    sections = [*PLUGIN_SECTIONS, *map(as_section, files)]
    return next(section for section in sections if f"def {hook}(" in section)


def test_the_page_leads_to_every_example_plugin():
    page = "".join(PLUGIN_SECTIONS)
    assert [file for file in EXAMPLES.glob("plugins/*.py") if f"/{file.name})" not in page] == []


@pytest.mark.parametrize("hook", HOOKS)
def test_each_hook_has_an_example_that_works(user, shell, hook):
    follow(section_on(hook), user, shell)


@pytest.mark.parametrize(
    ("hook", "current", "released"),
    [
        ("register_clients", "capabilities = ()", 'kinds = ("prompt",)'),
        (
            "register_tasks",
            "stage.jail(JailSpec())",
            'stage.sandbox.jail(stage.scratch, f"runs-{stage.tag}/{task.name}", stage.limits)',
        ),
    ],
)
def test_the_examples_work_in_their_released_form(user, shell, hook, current, released):
    assert current in section_on(hook)
    follow(section_on(hook).replace(current, released), user, shell)


def test_the_adapter_works_from_a_package(user, shell):
    steps = """```console
$ matrix new client tiny --package
Wrote matrix-client-tiny/pyproject.toml
$ sed s/AError/AFAILED/ examples/tiny_agent/client_tiny.py >matrix-client-tiny/matrix_client_tiny.py
$ pip install ./matrix-client-tiny
$ matrix list clients
tiny         matrix-client-tiny  A tiny agent with one tool.
$ cp examples/tiny_agent/agent.py .
$ mkdir elsewhere && cd elsewhere && matrix doctor client=tiny client.path=../agent.py
Nothing to mend.
```"""
    follow(steps, user, shell)


def test_a_task_with_a_one_line_oracle(user):
    assert "`grep -qx hello out.txt`" in (HOW_TO / "write-a-task.md").read_text()
    user.write("battery/greet/prompt.md", 'Write "hello" to out.txt.')
    user.write("battery/greet/oracle/run.sh", "grep -qx hello out.txt")
    user.write("battery/greet/solution/out.txt", "hello\n")
    run = user("run", "backend=sim", "model=solver", "client=loop", "task=greet")
    assert "solver passed 1 of 1 cell (100%)." in run.stdout


def test_the_queries(tmp_path):
    arms = [
        arm(f"{model}/{client}", ["easy", "fair", "hard"], model=model, client=client)
        for model in ("flint", "qwen")
        for client in ("pi", "goose")
    ]
    solved = {"flint": ("easy", "fair"), "qwen": ("easy",)}
    fill(
        plan(tmp_path, "s", arms),
        lambda arm, cell: Outcome(
            "passed" if cell.task in solved[arm.settings.model] else "failed"
        ),
    )
    expected = {
        "model_by_client": ("qwen", 1 / 3, 1 / 3),
        "cost_of_a_pass": ("flint/pi", 15, 150),
        "tool_errors": ("pi", "shell", 6, 0),
        "failing_tests": ("hard", "test_it", 4),
    }
    queries = {file.stem: file.read_text() for file in EXAMPLES.glob("queries/*.sql")}
    assert queries.keys() == expected.keys()
    with database.connect(tmp_path) as db:
        for name, row in expected.items():
            assert row in run_query(db, queries[name]).rows, name


def test_the_template(user):
    sketch(user.folder / "results", "s", {"a": "1 ."})
    user.write("reports/slow.md.j2", (EXAMPLES / "reports/slow.md.j2").read_text())
    assert "| t1 | a | 10 s | | t2 | a | \N{EN DASH} |" in comparable(user("report", "slow").stdout)


def test_the_protocol_from_run_to_check(user):
    page = (HOW_TO / "is-a-better-than-b.md").read_text()
    save_files(page.replace("devstral", "solver").replace("qwen3:8b", "quitter"), user)
    run = ["run", "experiment=switch", "backend=sim", "client=loop", "task=liveness", "repeats=1"]
    user(*run, "sweep=s")
    text = user("report", "--check").stdout
    assert text.startswith("# Does solver finish more tasks") and "**SUPPORTED.**" in text

    user(*run, "sweep=s", "protocol.margin=0.5")
    text = user("report", "--check").stdout
    assert "margin was 0 and is 0.5. Under it the verdict would be NULL." in text
