"""Results that version 0.1.0 stored open whole, and its commands run no cell again.

`format_1/` is a user's folder after the lines of `commands.txt`. Its `views/` hold what that
version's `matrix sql` gave. Neither may ever be made anew.
"""

import json
import shutil
from pathlib import Path

import pytest

FIXTURE = Path(__file__).with_name("format_1")
COMMANDS = [line.split() for line in (FIXTURE / "commands.txt").read_text().splitlines()]
SWEEPS = [command[1].removeprefix("sweep=") for command in COMMANDS]


@pytest.fixture
def user(user):
    shutil.copytree(FIXTURE, user.folder, dirs_exist_ok=True)
    return user


def rounded(rows, columns):
    text = json.dumps([{column: row[column] for column in columns} for row in rows])
    return sorted(json.loads(text, parse_float=lambda number: round(float(number), 9)), key=str)


def test_every_view_keeps_its_rows_and_columns(user):
    for file in sorted(FIXTURE.glob("views/*.json")):
        then, now = json.loads(file.read_text()), user.sql(f"FROM {file.stem}")
        columns = then[0].keys() if then else ()
        assert rounded(now, columns) == rounded(then, columns), file.stem


def test_a_repeated_command_runs_no_scored_cell_again(user):
    query = "SELECT cell, arm, arm_id, attempt FROM cells WHERE passed IS NOT NULL ORDER BY cell"
    before = user.sql(query)
    for command in COMMANDS:
        user(*command, expect=int("sweep=refused" in command))
    assert user.sql(query) == before
    assert len(before) == 12


@pytest.mark.parametrize("sweep", SWEEPS)
def test_reports_transcripts_and_exports_open(user, sweep):
    assert sweep in user("report", "--html", "--sweep", sweep).stdout
    [row] = user.sql(f"SELECT cell, task FROM cells WHERE sweep = '{sweep}' LIMIT 1")
    assert row["task"] in user("show", row["cell"]).stdout
    user("export", "--sweep", sweep, "-o", "sweep.zip")
    assert "new attempt" in user("import", "sweep.zip", env={"MATRIX_RESULTS": "other"}).stdout


def test_an_old_sweep_keeps_its_workspace_paths_and_a_new_one_shares_a_name(user):
    [command] = [command for command in COMMANDS if "sweep=files" in command]
    user(*command, "repeats=2")
    user(*(word.replace("sweep=files", "sweep=new") for word in command))
    for sweep, name in [("files", "touch"), ("new", "project")]:
        records = list(user.folder.glob(f"results/{sweep}/cells/*/cell.json"))
        paths = {json.loads(record.read_text())["workspace"] for record in records}
        assert (len(records), paths) == (
            6 + 6 * (sweep == "files"),
            {f"/bench/runs-s2-flxr1/{name}"},
        )
