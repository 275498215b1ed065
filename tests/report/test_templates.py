import random
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from matrix.report import markdown, number_format
from matrix.types.protocol import Protocol
from matrix.util.text import printable
from tests.synthetic import MARKS, Outcome, arm, fill, plan, sketch

NASTY = "<script>a|b `c` *d* [e](f) _g_ &amp; \x1b[2J\\"
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def squeezed(text):
    return " ".join(text.split())


def test_compare_two_arms_on_any_metric(report, results):
    sketch(results, "s", {"a": "1 1 0 1", "b": "0 1 1 0", "c": "0 0 0 0"})
    text = squeezed(report("compare", "a", "b"))
    assert "**a is ahead of b on these tasks, but that could be chance.**" in text
    assert "a gained 2 and lost 1" in text
    assert "| t3 | **lost** | 0% | 100% | wrong |" in text
    assert "more tasks would probably settle it" in text and "None" not in text
    assert report("compare").startswith("# a against b")
    assert "The mean turns of c is 2 against 2" in report("compare", "c", "a", "--metric", "turns")
    assert "did you mean 'wall_s'" in report("compare", "--metric", "wall", expect=2)
    assert report("compare", "a", "x", expect=2).startswith("matrix: unknown arm 'x'")


def test_compare_two_sweeps_shows_what_broke(report, results):
    sketch(results, "old", {"a": "1 " * 8, "gone": "1 " * 8})
    new = sketch(results, "new", {"a": "0 " * 6 + "1 0"})
    manifest = new.manifest()
    manifest.tasks["t8"].facts = replace(manifest.tasks["t8"].facts, digest="edited")
    new.save(manifest)
    text = report("compare", "old", "new")
    assert "**old is ahead of new on these tasks, by more than chance.**" in text
    assert text.count("**lost**") == 6
    assert "changed between the sweeps: t8" in text and "only old has them: gone" in text
    assert report("compare", "old") == report("compare", "--sweep", "new", "--sweep", "old") == text


def test_variance(report, results):
    runs = {"steady": (20, 22, 22), "lucky": (21, 9, 9), "stuck": (5, 5, 5)}

    def outcome(arm, cell):
        right = runs[arm.name][cell.repeat - 1]
        return Outcome("passed" if right == 22 else "failed", right / 22, reply=str(right))

    fill(plan(results, "s", [arm(name, ["t"], 3) for name in runs]), outcome)
    text = squeezed(report("variance"))
    assert "It put lucky on top, and all repeats put steady there" in text
    assert "| lucky | 0.95, 0.41, 0.41 | 0.59 | 2 | bimodal |" in text
    assert "byte-stable, **stably wrong**" in text
    assert "| | 3 | 100% | 0% | 13 s |" in text


def test_clients(report, results):
    arms = [
        arm(f"{m}/{c}", ["t"], model=m, client=c, params={"model": m, "client": c})
        for m in ("native", "texty")
        for c in ("pi", "goose_shim")
    ]
    fill(plan(results, "s", arms), lambda arm, _: MARKS["0" if arm.name == "texty/pi" else "1"])
    text = squeezed(report("clients"))
    assert "**The tier of texty differs by client**, though not every one" in text
    assert "| texty | 0/1 fails? | 1/1 reliable? |" in text
    assert "| pi | 1,100 | 1,100 | 1,100 |" in text


def test_tags(report, results):
    arms = [
        arm(tag, ["t"], 2, model="m", tag=tag, params={"tag": tag}) for tag in ("s2-flx", "s2-tk")
    ]
    fill(
        plan(results, "s", arms),
        lambda arm, _: Outcome(reply=f"See /bench/runs-{arm.name.replace('-f', '_f')}/t."),
    )
    text = squeezed(report("tags"))
    assert "misspelt in 2 of 4 cells:** 2 of 2 under s2-flx, 0 of 2 under s2-tk." in text
    assert "| s2-flx | runs-s2_flx | 2 | 2 |" in text
    assert "The mean folder_garbled of s2-flx is 1 against 0" in report(
        "compare", "tag=s2-flx", "tag=s2-tk", "--metric", "folder_garbled"
    )


def test_refusals_are_sorted_by_cause(report, results):
    paths = ["/etc/shadow", "/bench/runs_r1/t/a", "/bench/runs_r1/t/b"]
    commands = {f"cat {path}": f"cat: {path}: Permission denied" for path in paths}
    fill(plan(results, "s", [arm("a", ["t"])]), lambda *_: Outcome("failed", commands=commands))
    text = squeezed(report("tags"))
    assert (
        0 < text.index("| garbled folder | 2 | 1 | loop |") < text.index("| system path | 1 | 1 |")
    )


def test_what_a_client_cannot_tell_is_shown_as_unknown(report, results):
    arms = [arm(name, ["t"], client=name) for name in ("loop", "polyglot")]
    fill(plan(results, "both", arms), lambda *_: Outcome(calls=0))
    text = squeezed(report("tags"))
    assert "| r1 | 0/2 | 0 | 0 | unknown | unknown | 2/2 |" in text
    assert "Unknown for polyglot" in text and "No client refused" not in text
    fill(plan(results, "one", arms[1:]), lambda *_: Outcome(calls=0))
    assert "| polyglot | 2 | 0 | unknown | 0 |" in squeezed(report("--sweep", "one"))


def test_names_stay_text_in_every_report_and_chart(report, results, tmp_path):
    arms = [
        arm(NASTY, [NASTY, "t"], 2, simulated=False),
        arm("b", [NASTY, "t"], 2, simulated=False),
    ]
    sweep = plan(results, "s", arms, protocol=Protocol(NASTY, NASTY, "b"), families={"t": NASTY})
    fill(sweep, lambda arm, cell: MARKS["1" if arm.name == NASTY else "0i"[cell.repeat - 1]])
    for template in ("summary", "compare", "variance", "clients", "tags"):
        report(template, "-o", f"out dir/{template}.md")
        page = GITHUB.render((tmp_path / "out dir" / f"{template}.md").read_text())
        assert "\x1b" not in page and "<script" not in page and "<a " not in page
        assert template == "tags" or f">{printable(NASTY)}</td>" in unescape(page)
    charts = sorted((tmp_path / "out dir").glob("summary-*.svg"))
    assert [chart.stem[8:] for chart in charts] == ["causes", "intervals", "time"]
    for chart in charts:
        assert f"]({chart.name})" in (tmp_path / "out dir/summary.md").read_text()
        assert any("<script>a|b" in text for text in ElementTree.parse(chart).getroot().itertext())


def test_rounding_never_crosses_a_line():
    shares = [0, 1 / 5000, 4999 / 5000, 1]
    assert list(map(number_format.percent, shares)) == ["0%", "0.1%", "99.9%", "100%"]
    assert list(map(number_format.p_value, [0.0499, 0.05])) == ["0.049", "0.050"]


def test_routing_names_the_arms_that_it_left_out(report, results):
    sketch(results, "s", {"a": "10 00", "b": "11 .."})
    assert "| workspace | 2 | a | 25% | 10 s | a | b |" in squeezed(report("variance"))


def test_any_text_survives_markdown():
    chance = random.Random(7)
    pieces = [*"\\`*_[]()<>|~&#!-+=.:$ a1é", "&lt;", "1. ", "---", "```"]
    for _ in range(1500):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 8))).strip()
        if text:
            row = markdown.table(f"head | x\n{markdown.escape(text)} | x")
            assert f">{text}</td>" in unescape(GITHUB.render(row)), text
            assert unescape(GITHUB.render(markdown.escape(text))) == f"<p>{text}</p>\n"


def test_a_users_template_has_the_same_sql_and_helpers(user):
    sketch(user.folder / "results", "s", {"a|b": "1 0"})
    user.write(
        "reports/sql/mine.sql", "\ufeffSELECT arm, rate FROM arms\r\nWHERE sweep = $sweep\r\n"
    )
    user.write(
        "reports/mine.md.j2",
        '\ufeff{% from "parts/opening.md.j2" import notices %}\r\n{{ notices() }}\r\n'
        '{% for row in sql("mine.sql") %}{{ row.arm }}: {{ row.rate | percent }}{% endfor %}\r\n'
        '{{ sql("null_score.sql")[0].tasks }}',
    )
    user.write("reports/summary.md", "a report that was written here")
    text = user("report", "mine").stdout
    assert text.startswith("> **Simulated.**") and "a\\|b: 50%" in text and "\r" not in text
    assert "## Arms" in user("report").stdout


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n{% if %}", "mine.md.j2, line 2: Expected an expression"),
        ("\n\n{{ nothing }}", "mine.md.j2, line 3: 'nothing' is undefined"),
        ("{{ sql('SELECT rat FROM arms') }}", "line 1: Binder Error"),
        ("{{ sql('DELETE FROM store.cells') }}", "only queries are allowed"),
    ],
)
def test_a_mistake_in_a_template_is_pointed_at(report, results, user, source, message):
    sketch(results, "s", {"a": "1"})
    user.write("reports/mine.md.j2", source)
    assert message in report("mine", expect=2)


def test_bad_input(report, results):
    assert "no sweep in" in report(expect=2)
    sweep = sketch(results, "s", {"a": "1"})
    assert "did you mean 'summary'" in report("sumary", expect=2)
    assert "unknown sweep" in report("--sweep", "t", expect=2)
    assert "cannot write" in report("-o", "results", expect=2)
    assert "no use for 's'; --sweep" in report("summary", "s", "--check", expect=2)
    assert "--metric is for the report compare" in report("--metric", "score", expect=2)
    assert "has one arm" in report("compare", expect=2)
    for manifest in sweep.folder.glob("manifest.json*"):
        manifest.write_text("{}\n")
    assert "until" in report(expect=2)


def test_the_manuals_template(report, results, user):
    sketch(results, "s", {"a": "1 ."})
    example = Path(__file__).parents[2] / "examples/reports/slow.md.j2"
    user.write("reports/slow.md.j2", example.read_text())
    assert "| t1 | a | 10 s | | t2 | a | \N{EN DASH} |" in " ".join(report("slow").split())
