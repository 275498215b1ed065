import pytest

from matrix.parsing.cues import SCRIPTS, Cues
from matrix.parsing.endings import claims_success, ending
from tests.parsing.formats import cases

CASES = cases("endings")
KNOWN_MISSES = {"finished.b30", "ending.r043"}


def test_every_case_is_told_right():
    missed = {case["id"] for case in CASES if ending(case["text"]) != case["label"]}
    assert missed == KNOWN_MISSES


@pytest.mark.parametrize("script", ["english", "latin", *SCRIPTS])
def test_every_cue_compiles_and_needs_some_text(script):
    cues = Cues(script)
    assert [name for name in Cues.__annotations__ if getattr(cues, name).search("")] == []


@pytest.mark.parametrize(
    "dress",
    [
        "<think>Let me see. I can't do this. Should I ask?</think>\n{}",
        "<|channel|>analysis<|message|>I'll run it.<|end|><|start|>assistant<|channel|>final"
        "<|message|>{}<|return|>",
        "\n\n{}\n\n",
    ],
)
def test_reasoning_and_layout_change_nothing(dress):
    for case in (case for case in CASES if "<think>" not in case["text"]):
        text = dress.format(case["text"].replace("\n", "\r\n"))
        assert ending(text) == ending(case["text"]), case["id"]


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("The task is done, and all tests pass.", True),
        ("I fixed the rounding.", True),
        ("已修复，全部测试通过。", True),  # noqa: RUF001
        ("This fixes the off-by-one error.", True),
        ("It now handles empty input correctly.", True),
        ("The 2 failing tests pass now.", True),
        ("Hello.", False),
        ("All tests pass except test_x.", False),
        ("Fixed the first bug; the second remains.", False),
        ("I implemented most of it, but didn't get to the CLI.", False),
        ("The tests do not pass yet.", False),
        ("I fixed the parser, but two tests still fail.", False),
        ("```python\n# all tests pass\n```", False),
    ],
)
def test_a_claim_of_success(text, claims):
    assert claims_success(text) is claims
