import json
import random
from itertools import chain, zip_longest

import pytest

from matrix import Draft

VALUES = ["ls", "", "é}", "f() { :; }", '{"a": 1}', {"deep": {"er": [{"x": 1}]}}, [], 7]


def pieces_of(rng, number, name, arguments, ids, indexes, names):
    cuts = sorted(rng.choices(range(len(arguments) + 1), k=rng.randrange(5)))
    parts = [arguments[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    parts = [parts[0], *filter(None, parts[1:])]
    for place, part in enumerate(parts):
        first = place == 0
        id = {
            "none": "",
            "first": f"id{number}" * first,
            "every": f"id{number}",
            "shared": "id" * first,
            "fresh": f"id{number}.{place}",
        }[ids]
        index = {"none": None, "zero": 0, "own": number}[indexes]
        yield name if first or names == "every" else "", part, id, index


@pytest.mark.parametrize("indexes", ["none", "zero", "own"])
@pytest.mark.parametrize(
    ("ids", "names"),
    [(ids, "first") for ids in ("none", "first", "every", "shared", "fresh")]
    + [("every", "every"), ("none", "every")],
)
def test_streamed_calls_are_joined_however_the_server_labels_them(ids, indexes, names):
    rng = random.Random(1)
    for _ in range(300):
        calls = [
            (rng.choice(["read", "shell"]), json.dumps({"a": rng.choice(VALUES)}))
            for _ in range(rng.randint(1, 4))
        ]
        streams = [list(pieces_of(rng, n, *c, ids, indexes, names)) for n, c in enumerate(calls)]
        if indexes == "own" or ids == "every":  # then the calls may also be interleaved
            streams = rng.choice([streams, zip_longest(*streams)])
        draft = Draft()
        for piece in filter(None, chain(*streams)):
            draft.call(*piece)
        joined = draft.reply().calls
        assert [(call.name, call.arguments) for call in joined] == calls
        assert len({call.id for call in joined} - {""}) == len(calls)


def test_a_broken_call_does_not_take_in_the_next():
    draft = Draft()
    draft.call("shell", '{"command": "ls"', index=0)
    draft.call("shell", '{"command": "pwd"}', index=0)
    assert [call.arguments for call in draft.reply().calls] == [
        '{"command": "ls"',
        '{"command": "pwd"}',
    ]


def test_a_name_may_follow_its_id_and_arguments_may_be_missing():
    draft = Draft()
    draft.call("", "", "a", 0)
    draft.call("list", "", "", 0)
    (call,) = draft.reply().calls
    assert (call.id, call.name, call.arguments) == ("a", "list", "{}")


def test_a_last_piece_that_names_its_call_again_is_no_new_call():
    draft = Draft()
    draft.call("list", "{}", "a", 0)
    draft.call("list", "", "a", 0)
    assert len(draft.reply().calls) == 1
