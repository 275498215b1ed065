import json
import random

import pytest

from matrix.gateway.repetition import DATA_CHARS, PROSE_CHARS, Repetition

DOUBT = "* Wait, I need to check whether I may use the module.\n* Yes.\n* So I will use it.\n"


def cut_at(text, size=5, **options):
    watch = Repetition(**options)
    pieces = range(0, len(text), size)
    return next((at for at in pieces if watch.endless(text[at : at + size])), None)


def test_prose_that_circles_is_cut_soon_whatever_came_before():
    rng = random.Random(1)
    words = [
        "check",
        "the",
        "module",
        "again",
        "and",
        "then",
        "use",
        "it",
        "wait",
        "yes",
        "so",
        "I",
        "will",
        "need",
        "to",
    ]
    for _ in range(30):
        start = " ".join(rng.choices(words, k=rng.randrange(600)))
        unit = " ".join(rng.choices(words, k=rng.randint(1, 60))) + ". "
        at = cut_at(start + unit * (9000 // len(unit) + 9), size=rng.randint(1, 12))
        assert at is not None
        assert at < len(start) + max(PROSE_CHARS, 8 * len(unit)) + 400


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"| row {n} | same | same |\n" for n in range(5000)),
        json.dumps([{"id": n, "name": "user", "active": True} for n in range(3000)], indent=2),
        "".join(f"    assert is_even({n}) is {n % 2 == 0}\n" for n in range(3000)),
        "| n/a | n/a | n/a |\n" * 500,
        "0,0,0,0,0,0,0,0\n" * 1000,
        "```\n" + "the same line of test data\n" * 500 + "```",
        DOUBT * 10,
    ],
    ids=["table", "json", "tests", "same rows", "zeros", "fenced", "a few doubts"],
)
def test_output_that_is_rightly_repetitive_is_not_cut(text):
    assert cut_at(text) is None


def test_endless_data_is_cut_too():
    assert DATA_CHARS - 100 < cut_at("0," * 50_000) < DATA_CHARS + 400
    assert cut_at(DOUBT * 1000, is_data=True) < DATA_CHARS + 400
