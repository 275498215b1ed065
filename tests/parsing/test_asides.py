import pytest

from matrix import split_reasoning


@pytest.mark.parametrize(
    "reasoning",
    [
        "",
        "<think>a</think>",
        "The template opened it.</think>",
        "1. Plan\n   - I will run the tests.</think>",
        'Draft:\n  {"review": 1} no, better than that.</think>',
        "It ends with `</think>`, so.\n</think>",
    ],
)
def test_reasoning_is_split_from_the_answer(reasoning):
    answer = "Yes: write `</think>` there."
    assert split_reasoning(reasoning + answer) == (reasoning, answer)
