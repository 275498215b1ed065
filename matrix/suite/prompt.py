"""Write a task's prompt, and find the reasons for which a person must review it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from matrix.suite import expectations
from matrix.suite.change import Change, read_source
from matrix.suite.interface import (
    WORD,
    Interface,
    added_without_comments,
    changed_data,
    changed_internals,
    declarations,
)

OPENING = "Make this change in the project in this folder, without breaking what works:"
# What a message says that is of no use without the project's tracker.
REFERENCE = re.compile(
    r"^[\w-]+-(by|id): .*\n?|^-{5,}$|\s*\((#\d+|GH-\d+)\)|^\(cherry picked from .*"
    r"|\b(fix(e[sd])?|close[sd]?|resolve[sd]?|refs?|see):? +((#\d+|https?://\S+)\.?$|#\d+: +)"
    r"|^(fix(e[sd])?|close[sd]?|resolve[sd]?) #\d+ +(?=(?-i:[A-Z]))",
    re.IGNORECASE | re.MULTILINE,
)
# An item of a squashed commit that tells of the work on it, and not of the change.
CHORE = re.compile(
    r"^[*-] ((\[pre-commit\.ci\]|(chore|ci|docs|style|tests?)(\(.*\))?:).*"
    r"|(add|fix|update|address|run)\w*:? (\w+ )?"
    r"(change ?log|authors|contributors|readme|docs|documentation|tests?|test cases|typos?"
    r"|lint(ing)?|prettier|review|comments?|feedback)(\.md|\.rst)?\.?)$\n?",
    re.IGNORECASE | re.MULTILINE,
)
ADDED_BY_RENDER = re.compile(
    rf"\A{re.escape(OPENING)}"
    r"|^(The tests (use|rely on) these|These tests expect the old|These lines of the tests"
    r"|You can run the project's).*(\n- .*)*",
    re.MULTILINE,
)
CODE_SPAN = re.compile(r"`([^`\n]+)`|\b(\w+(?:\.\w+)+|\w+(?=\()|[a-z]+(?:_[a-z\d]+)+)")
NAME_IN_CODE = re.compile(
    r"^\w+(\(.*?\))?!?:|`[\w.()]+`|https?://\S+|\b\w*(_|[a-z][A-Z])\w*", re.MULTILINE
)
WORD_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
# These say nothing about how a program should behave.
EMPTY_WORDS = frozenset(
    WORD.findall(
        "add added adding adds all also and are behavior behaviour better bug bugs but can case "
        "cases change changes code correct correctly edge feat feature fix fixed fixes fixing for "
        "from func function functions handle handling has helper implement improve improved into "
        "issue issues its method methods minor more new now option problem proper properly "
        "refactor should some support test tests that the this update updated use util utility "
        "utils was when wip with"
    )
)
MIN_DESCRIBING_WORDS = 3
MIN_LINE_LENGTH = 12  # without spaces; a shorter line of code may be in a message by chance
STEM_LENGTH = 4
MAX_ITEMS_SHOWN = 10


def from_message(message: str) -> str:
    """Return what a commit's message says about the change."""
    text = CHORE.sub("", REFERENCE.sub("", message.replace("\r\n", "\n")))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def without_fix(description: str, change: Change) -> str:
    """Take the fix's own lines out of a description, since `matrix check` takes them for a leak."""
    for code in _given_away(description, change):
        if len(_squeeze(code)) >= MIN_LINE_LENGTH and not WORD.fullmatch(code):
            description = re.sub(r"\s*".join(map(re.escape, _squeeze(code))), "…", description)
    return description


def render(
    description: str, interface: Interface, test_command: str | None, outdated: Sequence[str] = ()
) -> str:
    """Return the text of `prompt.md`. `outdated` is the result of `describe_outdated`."""
    parts = [OPENING, description]
    for file, signatures in interface.signatures.items():
        lines = "\n".join(f"- `{signature}`" for signature in signatures)
        parts.append(f"The tests use these, which are new or changed in `{file}`:\n{lines}")
    if members := [name for name in interface.members if name not in description]:
        parts.append(f"The tests use these new names: {', '.join(f'`{n}`' for n in members)}.")
    if texts := [text for text in interface.texts if text not in description]:
        lines = "\n".join(f'- "{text}"' for text in texts)
        parts.append(f"The tests rely on these exact texts:\n{lines}")
    parts += outdated
    if test_command:
        parts.append(f"You can run the project's tests with `{test_command}`.")
    return "\n\n".join(parts) + "\n"


def describe_outdated(tests: Sequence[str], change: Change) -> list[str]:
    """Return paragraphs that name the old tests that the fix makes fail, and their new values."""
    if not tests:
        return []
    parts = [_list("These tests expect the old behaviour, and the change makes them fail:", tests)]
    if lines := [f"`{old}` becomes `{new}`" for old, new in expectations.find(change, tests)]:
        parts.append(_list("These lines of the tests change with it:", lines))
    return parts


def description_in(prompt: str) -> str:
    """Return the text of a `prompt.md` without what `render` puts around the description."""
    return ADDED_BY_RENDER.sub("", prompt).strip()


def doubts(
    description: str, change: Change, interface: Interface, deciding_tests: Sequence[str]
) -> list[str]:
    """List the signs that a description gives the fix away, or omits what decides the task."""
    reasons = [f"gives away `{code}`" for code in dict.fromkeys(_given_away(description, change))]
    stems = _stems(description)
    if len(_stems(NAME_IN_CODE.sub(" ", description))) < MIN_DESCRIBING_WORDS:
        reasons.append("says too little about the behaviour that is wanted")
    elif stems.isdisjoint(_stems(" ".join([*deciding_tests, *change.added_tests.values()]))):
        reasons.append("has no word in common with the deciding tests")
    if unexplained := [name for name in interface.new_names if not _stems(name) <= stems]:
        reasons.append(f"says nothing of {', '.join(f'`{name}`' for name in unexplained[:5])}")
    for name in changed_internals(change, deciding_tests):
        if name not in description:
            reasons.append(f"does not say what the tests demand of the internal `{name}`")
    for name in changed_data(change):
        if PurePath(name).name not in description:
            reasons.append(f"says nothing of the file `{name}`, which the tests use")
    return reasons


def _given_away(description: str, change: Change) -> Iterator[str]:
    """Yield the code in a description that only the fix has: a line, an expression or a call."""
    tests = "\n".join(change.added_tests.values())
    for name in change.added_code:
        code = added_without_comments(change, name)
        declared = declarations(name, read_source(change.after / name))
        signatures = "\n".join(declaration.signature for declaration in declared)
        known = _squeeze("\n".join([read_source(change.before / name), tests, signatures]))
        lines = [line.strip(" \t{};:,") for line in code.splitlines()]
        candidates = [line for line in lines if len(_squeeze(line)) >= MIN_LINE_LENGTH]
        candidates += [quoted or word for quoted, word in CODE_SPAN.findall(description)]
        for candidate in candidates:
            squeezed = _squeeze(candidate).removesuffix("()")
            if squeezed not in known and all(
                squeezed in _squeeze(text) for text in (description, code)
            ):
                yield candidate


def _list(heading: str, items: Sequence[str]) -> str:
    more = len(items) - MAX_ITEMS_SHOWN
    return "\n- ".join([heading, *items[:MAX_ITEMS_SHOWN], *[f"and {more} more"] * (more > 0)])


def _squeeze(text: str) -> str:
    return "".join(text.split())


def _stems(text: str) -> set[str]:
    """Return the beginnings of a text's words, with names such as `parseURL` taken apart."""
    words = (word.lower() for word in WORD_PART.findall(text))
    return {word[:STEM_LENGTH] for word in words if len(word) > 2 and word not in EMPTY_WORDS}
