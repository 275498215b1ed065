"""The manual's examples, run as they stand."""

import re
from pathlib import Path

from tests.synthetic import sketch

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_template(report, results, user):
    sketch(results, "s", {"a": "1 ."})
    user.write("reports/slow.md.j2", example("report.md", "jinja"))
    assert "| t1 | a | 10 s | | t2 | a | \N{EN DASH} |" in " ".join(report("slow").split())


def test_the_protocol_from_run_to_check(user):
    experiment = example("protocol.md", "yaml")
    experiment = experiment.replace("flint:latest", "solver").replace("qwen3-coder:30b", "quitter")
    user.write("conf/experiment/switch.yaml", experiment)
    run = ["run", "experiment=switch", "backend=sim", "client=loop", "task=liveness", "repeats=1"]
    user(*run, "sweep=s")
    text = user("report", "--check").stdout
    assert text.startswith("# Does flint finish more tasks") and "**SUPPORTED.**" in text

    user(*run, "sweep=s", "protocol.margin=0.5")
    text = user("report", "--check").stdout
    assert "margin was 0 and is 0.5. Under it the verdict would be NULL." in text
