import csv
import io
import json
import subprocess

import pytest

from matrix import database
from matrix.database.query import run_query
from matrix.util.errors import BadInput
from matrix.util.tables import print_table
from tests.synthetic import Outcome, arm, fill, plan, sketch

NASTY = '=cmd|"a",\x1b[2J\x9b`b`\nsecond line'


def test_without_results_the_views_are_empty_and_nothing_is_written(user):
    done = user("sql", "FROM arms", "--format", "json")
    assert json.loads(done.stdout) == []
    assert "no sweep" in done.stderr
    assert not list(user.folder.iterdir())


def test_text_stays_text_in_every_format_and_simulated_is_marked(user):
    fill(plan(user.folder / "results", "s", [arm("a", ["t"])]), lambda *_: Outcome(reply=NASTY))
    query = "SELECT text, -1.5 AS number, NULL AS unknown FROM requests WHERE n = 2"
    done = {form: user("sql", query, "--format", form) for form in ("table", "csv", "json")}
    for output in done.values():
        assert "\x1b" not in output.stdout and "\x9b" not in output.stdout
        assert "Simulated" in output.stderr
    assert json.loads(done["json"].stdout) == [{"text": NASTY, "number": -1.5, "unknown": None}]
    _, (text, number, unknown) = csv.reader(io.StringIO(done["csv"].stdout))
    assert (text[:6], text[-12:], number, unknown) == ("'=cmd|", "\nsecond line", "-1.5", "")
    assert len(done["table"].stdout.splitlines()) == 3


def test_an_error_points_at_the_place(user):
    done = user("sql", "SELECT arm,\n  pased FROM cells", expect=2)
    assert "LINE 2:   pased FROM cells\n          ^" in done.stderr
    assert '"passed"' in done.stderr


def test_queries_at_once_on_a_fresh_database_all_answer(user):
    sketch(
        user.folder / "results",
        "s",
        {"a": "1 0"},
    )
    words = ("sql", "SELECT passes FROM arms", "--format", "csv")
    queries = [user.start(*words, stdout=subprocess.PIPE) for _ in range(3)]
    assert [query.communicate()[0] for query in queries] == ["passes\n1\n"] * 3


def test_nothing_can_be_changed_or_written(tmp_path):
    sketch(tmp_path, "s", {"a": "1"})
    with database.connect(tmp_path) as db:
        before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
        for statement in (
            "DELETE FROM store.cells",
            "SELECT 1; DROP VIEW arms",
            "SET enable_external_access = true",
            f"ATTACH '{tmp_path}/matrix.duckdb' AS other",
            f"COPY cells TO '{tmp_path}/s/manifest.json'",
            "EXPLAIN ANALYZE DELETE FROM store.cells",
            f"EXPLAIN ANALYZE COPY cells TO '{tmp_path}/new.csv'",
            f"EXPLAIN ANALYZE COPY cells TO '{tmp_path}/.cache/index.duckdb' (USE_TMP_FILE false)",
            "CREATE TABLE wide AS PIVOT cells ON status",
            "",
        ):
            with pytest.raises(BadInput):
                run_query(db, statement)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


def test_all_kinds_of_query_and_value(tmp_path):
    sketch(tmp_path, "s", {"a": "1 0"})
    with database.connect(tmp_path) as db:
        assert run_query(db, "PIVOT cells ON status USING count(*) GROUP BY arm;").rows == [
            ("a", 1, 1)
        ]
        answer = run_query(
            db, "SELECT arm, arm, params, params->>'model' AS m, now() AS t FROM cells"
        )
        assert answer.columns == ["arm", "arm_1", "params", "m", "t"]
        assert answer.rows[0][:4] == ("a", "a", {"model": "a"}, "a")


def test_a_table_is_aligned_and_cut_only_on_a_terminal(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("COLUMNS", "40")
    pipe, terminal = io.StringIO(), Terminal()
    for file in (pipe, terminal):
        print_table(["text", "n"], [("x" * 100, 1), ("日本", 0.123456)], file)
    assert "x" * 100 in pipe.getvalue()
    *_, cut, wide = terminal.getvalue().splitlines()
    assert "…" in cut and len(cut) <= 40
    assert wide.endswith("0.1235") and len(wide) + 2 == len(cut)


def test_a_query_that_is_not_text_is_refused(user):
    assert "not UTF-8" in user("sql", "SELECT '\udce9'", expect=2).stderr


def test_requests_and_calls_have_start_times_in_order(user):
    user("run", "backend=sim", "model=solver", "client=loop", "task=create_file")
    first, second, *_ = user.sql("SELECT started_s FROM requests ORDER BY n")
    call, *_ = user.sql("SELECT started_s FROM tool_calls ORDER BY request")
    assert 0 <= first["started_s"] < call["started_s"] < second["started_s"]
