import pytest

from matrix.cli import main


@pytest.fixture
def results(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    """`matrix report`, without the cost of a new process."""
    monkeypatch.chdir(tmp_path)

    def run(*words, expect=0):
        status = main(["report", *words])
        printed = capsys.readouterr()
        assert status == expect, printed.err
        return printed.err if expect == 2 else printed.out

    return run
