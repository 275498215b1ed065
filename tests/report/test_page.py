"""The HTML page in a real browser. One browser, and one page for most tests, serve them all."""

import re
from contextlib import chdir
from pathlib import Path

import pytest

from matrix.cli import main
from matrix.report.page import data
from matrix.types.record import DIFF, ORACLE_LOG
from tests.conversation.scripts import call, play
from tests.report.browser import CHROMIUM, browser, query
from tests.synthetic import MARKS, Outcome, arm, fill, plan, sketch

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium: apt-get install chromium")

EXAMPLES = Path(__file__).parents[2] / "examples/smollm3"
MARKUP = '</script><img src=x onerror="window.ran = 1"><script>window.ran = 1</script>[a](b)|&=%'
LONG_ARM = "a-model-whose-name-is-far-too-long-for-a-phone:30b-a3b-instruct-q4_K_M"
TASKS = [f"t{n}" for n in range(29)] + ["a_task_whose_name_is_far_too_long_for_a_phone_as_well"]
GRID = "table:has(.mark)"
OPEN = "byId('panel').open"
SHOWN = f"{OPEN} && byId('panel').ariaBusy === 'false'"
CLOSED = f"!{OPEN} && !location.hash"


def outcome(arm, cell):
    """`good` passes all. `mixed` fails its second repeats, after a long transcript in t0."""
    if arm.name == "good" or (arm.name == "mixed" and cell.repeat == 1):
        return Outcome(turns=3, reply="The total is 12 apples.")
    if arm.name == "mixed":
        turns = 30 if cell.task == "t0" else 3
        return Outcome("failed", turns=turns, reply="The total is 13 apples.")
    return Outcome("failed", reply=f"I saw a Heron ({cell.task}). Shall I go on?")


@pytest.fixture(scope="module")
def shared_tab(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def tab(shared_tab):
    yield shared_tab
    errors = ("Log.entryAdded", "Runtime.exceptionThrown")
    assert [shared_tab.events_of(kind) for kind in errors] == [[], []]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    arms = [arm(name, TASKS, 2) for name in ("good", "mixed", LONG_ARM)]
    fill(plan(folder / "results", "s", arms), outcome)
    with chdir(folder):
        assert main(["report", "-o", "page.html"]) == 0
    return folder / "page.html"


def mark(task, arm, repeat):
    return f'a.mark[title^="{task}, {arm}, repeat {repeat}"]'


def click(tab, selector):
    """Click something that changes what the panel shows, and wait until it has."""
    tab.value("byId('panel').ariaBusy = 'true'")
    tab.click(selector)
    tab.until(SHOWN)


def press(tab, *keys):
    tab.value("byId('panel').ariaBusy = 'true'")
    tab.press(*keys)
    tab.until(SHOWN)


def choose(tab, select, words):
    tab.value(
        f"""{{ const select = {query(select)};
        [...select.options].find(option => option.text.includes({words!r})).selected = true;
        select.dispatchEvent(new Event("change")) }}"""
    )
    tab.until(SHOWN)


def is_in_sight(tab, selector):
    """Tell whether the start of an element is in the window, with nothing drawn over it."""
    box = tab.box(selector)
    point = f"{box['left'] + min(box['width'] / 2, 20)}, {box['top'] + min(box['height'] / 2, 10)}"
    return tab.value(f"{query(selector)}.contains(document.elementFromPoint({point}))")


def focused(tab):
    return tab.value("document.activeElement.ariaLabel ?? document.activeElement.textContent")


def test_a_click_opens_the_transcript_diff_and_log_as_text(tab, report, results, tmp_path):
    sweep = plan(results, "s", [arm(name, [MARKUP]) for name in (MARKUP, "b", "c")])
    outcomes = {MARKUP: Outcome("failed", reply=f"Done. {MARKUP}"), "b": MARKS["1"], "c": None}
    fill(sweep, lambda arm, _: outcomes[arm.name])
    [folder] = sweep.folder.glob("cells/*.failed")
    (folder / DIFF).write_text("-old line\n+new line\n")
    (folder / ORACLE_LOG).write_text(f"\x1b[31mexpected 3 {MARKUP}")
    report("--html", "-o", "out/page.html")
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["page.html"]

    tab.open(tmp_path / "out/page.html")
    assert len(tab.texts(".on-wide svg.chart")) == 3
    click(tab, "a.failed")
    text = tab.text("#cell")
    for part in (
        "simulated",
        "cat part1_0.py",
        f"Done. {MARKUP}",
        "+new line",
        "\\x1b[31mexpected 3",
    ):
        assert part in text
    choose(tab, "#beside", "b: passed")
    assert tab.texts(".names strong") == [MARKUP, "b"]
    tab.click("#close")
    tab.until(CLOSED)
    click(tab, "a.unscored")
    assert "pending" in tab.text("#cell")
    tab.click("#close")
    tab.until(CLOSED)
    click(tab, '.on-wide a[href*="cause=wrong"] rect')
    assert tab.texts("#rows strong") == tab.texts("#rows .faint") == [MARKUP]

    assert tab.value("[window.ran ?? 0, document.images.length]") == [0, 0]
    requests = [event["request"] for event in tab.events_of("Network.requestWillBeSent")]
    assert not [request for request in requests if "http" in request["url"]]


def test_the_page_follows_the_readers_theme(tab, page):
    styles = (
        "['body', '.chart text:not(.faint)'].map(s => getComputedStyle(document.querySelector(s)))"
    )
    seen = {}
    for theme in ("light", "dark"):
        tab.open(page, theme)
        seen[theme] = tab.value(f"(([page, text]) => [page.backgroundColor, text.fill])({styles})")
    assert seen == {
        "light": ["rgb(255, 255, 255)", "rgb(31, 35, 40)"],
        "dark": ["rgb(13, 17, 23)", "rgb(230, 237, 243)"],
    }


def test_a_count_leads_to_a_list_that_can_be_filtered_searched_and_stepped_through(tab, page):
    tab.open(page)
    click(tab, 'main p a[href$="status=failed"]')
    assert tab.text("#count") == "90 cells · 90 failed · 90 simulated"
    choose(tab, "select[name=cause]", "asked (60)")
    assert set(tab.texts("#rows .cause")) == {"asked"}

    tab.press("/")
    press(tab, *"heron (t2)")
    assert tab.texts("#rows mark") == ["Heron (t2)"] * 2
    assert tab.value("[...CSS.highlights.get('match')].map(String)") == ["Heron (t2)"]
    click(tab, "#next")
    assert (tab.text("#position"), tab.text("#cell h2")) == ("2 of 2", "t2")
    assert "repeat 2" in tab.text("#cell .heading")

    tab.open(page, at=tab.value("location.hash"))
    assert tab.text("#position") == "2 of 2"
    press(tab, "p")
    assert "repeat 1" in tab.text("#cell .heading")
    tab.press("/")
    press(tab, "!")
    assert tab.text("#count") == "No cell matches"


def test_every_count_and_bar_leads_to_as_many_cells_as_it_says(tab, page):
    tab.open(page)
    links = tab.value(
        """[...document.querySelectorAll('main a[href^="#cells"]')].map(link => [
            link.closest("table")?.rows[0].cells[link.closest("th, td").cellIndex].textContent,
            link.querySelector("title")?.textContent ?? link.textContent,
            filterCells(parseAddress(link.getAttribute("href")).filters).length])"""
    )
    checked = 0
    for header, label, listed in links:
        assert listed
        count = re.fullmatch(r"(?:.*: \w+, |\d+/)?(\d+)(?: failed)?(?: cells?)?", label)
        if count and header in (None, "Passed", "wrong", "asked"):
            assert listed == int(count[1]), label
            checked += 1
    assert checked >= 15


@pytest.mark.parametrize("template", ["clients", "compare", "tags", "variance"])
def test_other_templates_link_to_lists_only_on_a_page(report, page, monkeypatch, template):
    monkeypatch.chdir(page.parent)
    assert '<a href="#cells?' in report(template, "--html").partition("<h2>Tasks</h2>")[0]
    assert "#cell" not in report(template)


def test_a_users_template_holds_only_the_cells_that_it_links_to(tab, report, results, tmp_path):
    sketch(results, "old", {"a": "1 0 0"})
    sketch(results, "new", {"a": "0 0 1"})
    template = """{% for row in sql("FROM arms WHERE sweep = $sweep") %}
- {{ row.arm }} failed {{ cells(row.cells - row.passes, arm=row.arm, status="failed") }} times.
{% endfor %}
"""
    more = '\n{{ cells("both", sweep=["old", "new"], task="t2", where="wall_s > 5 -- slow") }}'
    (tmp_path / "own.md.j2").write_text(template + more + ' {{ cells(0, arm="nobody") }}')
    assert report("own.md.j2").endswith("both 0\n")
    report("own.md.j2", "-o", "page.html")
    tab.open(tmp_path / "page.html")
    assert tab.texts("main a") == ["2", "both"]
    assert tab.text("#all-cells") == "Browse 3 cells"
    click(tab, "main p:last-child a")
    assert tab.texts("#rows .faint") == ["new, a", "old, a"]

    (tmp_path / "own.md.j2").write_text('\n{{ cells(1, arn="a") }}')
    assert re.search('line 2: .*"arn" not found', report("own.md.j2", "--html", expect=2))


def test_two_cells_are_read_beside_each_other_with_the_first_difference_marked(tab, page):
    tab.open(page)
    click(tab, mark("t1", "mixed", 2))
    choose(tab, "#beside", "good, repeat 1")
    assert "They first differ in turn 3." in tab.text("#cell")
    marked = tab.value("[...CSS.highlights.get('difference')].map(String)")
    assert marked == ["13 apples.", "12 apples."]
    left, right = (tab.box(f".pair > :nth-child({n}) .different") for n in (1, 2))
    assert left["right"] < right["left"]

    tab.click("#close")
    tab.until(CLOSED)
    click(tab, mark("t1", "mixed", 1))
    choose(tab, "#beside", "good, repeat 2")
    assert "They do not differ" in tab.text("#cell") and not tab.texts(".differs")


def test_a_long_transcript_has_jumps(tab, page):
    tab.open(page, height=400)
    click(tab, mark("t0", "mixed", 2))
    for button, target in {"#to-wrong": ".wrong", "#to-log": ".log", "#to-diff": ".diff"}.items():
        tab.value("byId('cell').scrollTop = 0")
        assert not is_in_sight(tab, target)
        tab.click(button)
        assert is_in_sight(tab, target)
    tab.press("f")
    assert is_in_sight(tab, ".wrong") and "It ended here" in focused(tab)


def test_a_conversation_marks_the_wrong_write_and_shows_the_records(tab, user):
    refused, wrong = (call("report_lost", loan_id=loan) for loan in ("L0", "L505"))
    replies = [call("get_loan", loan_id="L506"), refused, wrong, "You owe 21.80."]
    [row] = play(user, {"mistaken": replies}, "task=library", "task.ids=8").values()
    with chdir(user.folder):
        assert main(["report", "conversation", "-o", "page.html"]) == 0
    tab.open(user.folder / "page.html")
    click(tab, 'td a[href*="detail=wrong_arguments"]')
    assert (row["cause_request"], tab.texts(".wrong pre")) == (3, ["loan_id: L505"])
    assert tab.texts(".removed") == ['-  "fines": 3.15,\n', '-  "status": "open"\n']
    assert tab.texts(".added") == ['+  "fines": 25.5,\n', '+  "status": "lost"\n']
    assert "+++ b/loans/L505" in tab.text(".diff")


def test_a_real_models_failure_is_read_beside_a_pass(tab, report, tmp_path):
    assert main(["import", str(EXAMPLES / "llama-prompted.zip")]) == 0
    report("-o", "page.html")
    tab.open(tmp_path / "page.html")
    click(tab, "a.mark.failed")
    assert "Read-only file system" in tab.text(".is-error")
    choose(tab, "#beside", "pi: passed")
    marked = tab.value("[...CSS.highlights.get('difference')].map(String)")
    assert [text.partition("/")[0] for text in marked] == ["working_directory", "bench"]


def test_scrolling_an_open_cell_leaves_the_page_where_it_was(tab, page):
    tab.open(page)
    tab.centre(mark("t0", "mixed", 2))
    before = tab.value("scrollY")
    click(tab, mark("t0", "mixed", 2))
    for x in (800, 800, 200, 10):  # through the transcript, past its end, the list, the backdrop
        tab.wheel(x, 400, 8000 if x == 800 else 500)
    assert tab.value("byId('cell').scrollTop") > 3000
    assert tab.value("scrollY") == before > 0
    tab.press("Escape")
    tab.until(CLOSED)
    assert tab.value("scrollY") == before


def test_closing_leaves_no_step_in_the_history(tab, page):
    tab.open(page)
    for task in ("t1", "t2"):
        click(tab, mark(task, "good", 1))
        click(tab, "#next")
        click(tab, "#rows a")
        tab.click("#close")
        tab.until(CLOSED)
        assert tab.send("Page.getNavigationHistory")["currentIndex"] == 0
    tab.value("history.forward()")
    tab.until(OPEN)
    shared = tab.value("location.hash")
    tab.value("history.back()")
    tab.until(CLOSED)

    tab.open(page, at=shared)  # there is no report to go back to
    tab.click("#close")
    tab.until(CLOSED)
    assert len(tab.send("Page.getNavigationHistory")["entries"]) == 1


@pytest.mark.parametrize("id", ["0123", "%E0%A4", ""])
def test_a_bad_link_says_so(tab, page, id):
    tab.open(page, at=f"#cell-{id}")
    assert "This page has no such cell" in tab.text("[role=alert]")
    assert is_in_sight(tab, "[role=alert]") and f"“{id}”" in tab.text("[role=alert]")


def test_a_click_just_beside_a_mark_opens_that_mark(tab, page):
    tab.open(page)
    for repeat, side in ((1, -1), (1, 1), (2, -1), (2, 1)):
        x, y = tab.centre(mark("t1", "mixed", repeat))
        coloured = tab.value(f"{query(mark('t1', 'mixed', repeat))}.clientWidth")
        tab.value("byId('panel').ariaBusy = 'true'")
        tab.drag(*[(x + side * (coloured / 2 + 3), y)] * 2)
        tab.until(SHOWN)
        assert tab.text("#cell .heading strong") == f"mixed, repeat {repeat}"
        tab.press("Escape")
        tab.until(CLOSED)


def test_only_a_plain_click_beside_the_panel_closes_it(tab, page):
    tab.open(page)
    click(tab, mark("t1", "mixed", 2))
    backdrop = (10, 400)
    for landing in (backdrop, tab.centre("#close")):  # the second half of a double click
        tab.drag(landing, landing, count=2)
        assert tab.value(OPEN)
    tab.drag(tab.centre(".verdict p:last-child"), backdrop)
    assert tab.value(f"{OPEN} && String(getSelection()).length") > 0
    tab.drag(backdrop, backdrop)
    tab.until(CLOSED)


@pytest.mark.parametrize("width", [1200, 390])
def test_the_grid_shows_causes_its_last_row_and_its_header(tab, page, width):
    tab.open(page, width=width, height=600)
    assert tab.texts(f"{GRID} tbody tr:first-child em") == ["wrong", "asked\N{NO-BREAK SPACE}×2"]  # noqa: RUF001
    last = f"{GRID} tr:last-child > td"
    tab.value(f"scrollBy(0, {tab.box(last)['top']} - 400)")
    tab.drawn()
    assert is_in_sight(tab, last)
    assert abs(tab.box(f"{GRID} th")["top"]) < 1 and is_in_sight(tab, f"{GRID} th")


def test_a_phone_shows_the_figures_the_charts_and_a_cell(tab, page):
    tab.open(page, width=390)
    tab.drawn()
    assert tab.value("document.body.scrollWidth <= document.documentElement.clientWidth")
    pinned = tab.value(
        """[...document.querySelectorAll("td")]
            .filter(td => getComputedStyle(td).position == "sticky").map(td => td.offsetWidth)"""
    )
    assert pinned and max(pinned) < 140
    tab.centre(mark("t9", "good", 1))
    tab.value(f"{query('.table:has(.mark) .scrollbar')}.scrollLeft = 1000")
    tab.drawn()
    assert is_in_sight(tab, mark("t9", LONG_ARM, 2))
    sizes = tab.value(
        """[...document.querySelectorAll("svg text")].filter(text => text.getClientRects().length)
            .map(text => text.getScreenCTM().a * parseFloat(getComputedStyle(text).fontSize))"""
    )
    assert sizes and min(sizes) >= 11

    click(tab, "#all-cells")
    click(tab, "#rows a")
    assert tab.box("#cell")["width"] > 370 and is_in_sight(tab, "#cell h2")
    tab.click("#to-list")
    assert is_in_sight(tab, "#rows a")


def test_the_grid_is_one_tab_stop_and_each_mark_has_a_name(tab, page):
    tab.open(page)
    tab.value(f"{query(GRID + ' a')}.focus()")
    tab.press("ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowDown")
    assert focused(tab) == "t1, mixed, repeat 2: failed: wrong"
    press(tab, "Enter")
    assert "t1, mixed, repeat 2" in tab.value("byId('spoken').textContent")
    tab.press("Escape")
    tab.until(CLOSED)
    assert focused(tab) == "t1, mixed, repeat 2: failed: wrong"
    tab.press("Tab")
    assert not tab.value(f"{query(GRID)}.contains(document.activeElement)")

    def names(*roles):
        nodes = tab.send("Accessibility.getFullAXTree")["nodes"]
        return [node["name"]["value"] for node in nodes if node["role"]["value"] in roles]

    links = names("link")
    assert len({name for name in links if ", repeat " in name}) == 180 and all(links)
    click(tab, "#all-cells")
    assert all(names("button", "combobox", "searchbox", "dialog", "link"))


def test_the_page_says_what_an_arm_and_a_cell_are(tab, page):
    tab.open(page)
    tab.click("#help summary")
    assert re.search(r"Arm\s+One set-up under test.*\s+Cell\s+One try by", tab.text("#help"))


def test_beyond_the_limit_a_cell_is_listed_without_its_transcript(
    tab, report, results, monkeypatch
):
    monkeypatch.setattr(data, "MAX_TRANSCRIPTS", 1)
    sketch(results, "s", {"a": "1 1"})
    report("-o", "page.html")
    tab.open(results.with_name("page.html"), at="#cells?task=t2")
    assert "Its transcript is not in this page." in tab.text("#cell")


def test_every_one_of_5000_cells_can_be_opened(tab, report, results, tmp_path):
    tasks = [f"t{n}" for n in range(100)]
    sweep = plan(results, "s", [arm(f"m{n}", tasks, 5) for n in range(10)])
    fill(sweep, lambda _, cell: Outcome(turns=1, reply=f"I am {cell.id}."))
    report("-o", "page.html")
    assert (tmp_path / "page.html").stat().st_size < 3 << 20

    tab.open(tmp_path / "page.html")
    assert tab.value("document.querySelectorAll('a.passed').length") == 5000
    *_, last = sweep.manifest().cells()
    click(tab, f'a[href="#cell-{last.id}"]')
    assert f"I am {last.id}." in tab.text("#cell")
    tab.open(tmp_path / "page.html", at=f"#cells?has-text=am+{last.id}")
    assert tab.texts("#rows mark") == [f"am {last.id}"]
