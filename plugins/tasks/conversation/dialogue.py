"""Record a conversation, and work out why it failed and what the agent wrote."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from matrix import ending
from matrix.types.customer import Said
from matrix.types.record import StoppedBy

from .wording import asks, is_understood, says_yes
from .world import Action, Reward, ToolRules

DIALOGUE_FILE = "dialogue.json"


class ToolEvent(Struct, frozen=True, tag="Done", omit_defaults=True):
    """A tool call that the agent made."""

    action: Action
    changed: bool = False  # it changed the state
    malformed: bool = False  # it never reached a tool


class Dialogue(Struct):
    """All that happened in a conversation. It is stored, so that it can be graded again."""

    events: list[Said | ToolEvent] = []
    ended: bool = False  # by the customer, or by a tool that ends it
    stopped_by: StoppedBy | None = None  # the limit that cut it short

    def lines(self) -> list[Said]:
        """Return the messages of both sides."""
        return [event for event in self.events if isinstance(event, Said)]

    def calls(self) -> list[ToolEvent]:
        """Return the agent's tool calls."""
        return [event for event in self.events if isinstance(event, ToolEvent)]

    def replies_since_last_call(self) -> list[str]:
        """Return what the agent has said since its last tool call."""
        replies: list[str] = []
        for event in self.events:
            if isinstance(event, ToolEvent):
                replies = []
            elif event.speaker == "agent":
                replies.append(event.text)
        return replies


def audit_writes(
    dialogue: Dialogue, rules: ToolRules, expected_writes: Sequence[Action]
) -> dict[str, int | None]:
    """Count the agent's writes in five ways, under the names of the metrics that read them."""
    writes: list[ToolEvent] = []
    consents: list[bool | None] = []  # to each write; None if the customer was not understood
    agent_has_spoken = False
    confirmed: bool | None = False
    for event in dialogue.events:
        if isinstance(event, ToolEvent):
            if rules.is_write(event.action.name) and not event.malformed:
                writes.append(event)
                consents.append(confirmed)
        elif event.speaker == "agent":
            agent_has_spoken = True
        elif agent_has_spoken:  # a yes before the agent has proposed anything confirms nothing
            confirmed = says_yes(event.text) or (False if is_understood(event.text) else None)
    issued = Counter(write.action.name for write in writes)
    expected = Counter(action.name for action in expected_writes)
    distinct = {msgspec.json.encode(write.action, order="sorted") for write in writes}
    return {
        "writes": len(writes),
        "effective_writes": sum(write.changed for write in writes),
        "unconfirmed_writes": None if None in consents else consents.count(False),
        "extra_writes": (issued - expected).total(),
        "repeated_writes": len(writes) - len(distinct),
    }


class ConversationFailure(NamedTuple):
    """Why a conversation failed, as `Grade.detail`, `Grade.cause` and `Grade.call`."""

    detail: Literal[
        "timeout",
        "unterminated",
        "output_missed",
        "wrong_arguments",
        "never_opened",
        "found_and_asked",
        "found_and_stopped",
    ]
    cause: str | None  # None leaves it to the limits and the last reply, as for any task
    call: tuple[str, int] | None = None  # the wrong write


def classify_failure(
    dialogue: Dialogue, rules: ToolRules, expected_writes: Sequence[Action], reward: Reward | None
) -> ConversationFailure:
    """Return the first reason for the failure that holds. `reward` is None if it never ended."""
    if reward is None:
        timed_out = dialogue.stopped_by == "wall_s"
        return ConversationFailure("timeout" if timed_out else "unterminated", None)
    if reward.state_ok:
        return ConversationFailure("output_missed", "wrong")
    remaining = _remaining_writes(dialogue, rules, expected_writes)
    if not remaining:
        wrong_write = _find_wrong_write(dialogue, rules, expected_writes)
        return ConversationFailure("wrong_arguments", "wrong", wrong_write)
    cause = _stall_cause(dialogue, rules)
    actions = [call.action for call in dialogue.calls()]
    targets = rules.targets(remaining)
    if targets and not any(target in actions for target in targets):
        return ConversationFailure("never_opened", cause)
    if cause == "asked":
        return ConversationFailure("found_and_asked", cause)
    return ConversationFailure("found_and_stopped", cause)


def _remaining_writes(
    dialogue: Dialogue, rules: ToolRules, expected_writes: Sequence[Action]
) -> list[Action]:
    """Return the expected writes that were not issued, or none at all if a wrong one was."""
    remaining = list(expected_writes)
    for call in dialogue.calls():
        if call.action in remaining:
            remaining.remove(call.action)
        elif rules.is_write(call.action.name):
            return []
    return remaining


def _find_wrong_write(
    dialogue: Dialogue, rules: ToolRules, expected_writes: Sequence[Action]
) -> tuple[str, int] | None:
    """Return the tool of the write to blame, and which of that tool's calls it is, from 1.

    That is the first write beyond the ground truth that changed the state, or else the first one
    beyond it. If there is none, it is the first write that came out of order.
    """
    writes = [call for call in dialogue.calls() if rules.is_write(call.action.name)]
    remaining, extra = list(expected_writes), []
    for n, write in enumerate(writes):
        if write.action in remaining:
            remaining.remove(write.action)
        else:
            extra.append(n)
    pairs = enumerate(zip(writes, expected_writes, strict=False))
    misplaced = [n for n, (write, expected) in pairs if write.action != expected]
    suspects = [n for n in extra if writes[n].changed] or extra or misplaced
    if not suspects:
        return None
    tools = [write.action.name for write in writes[: suspects[0] + 1]]
    return tools[-1], tools.count(tools[-1])


def _stall_cause(dialogue: Dialogue, rules: ToolRules) -> str | None:
    """Return why the agent stopped before its work was done.

    Every reply since the last call counts, because an agent whose question gets no answer often
    goes on to say goodbye.
    """
    replies = [reply for reply in dialogue.replies_since_last_call() if reply.strip()]
    if any(map(asks, replies)):
        return "asked"
    if any(call.action.name in rules.endings for call in dialogue.calls()):
        return "gave_up"
    if not replies:
        return None
    return next((end for end in map(ending, replies) if end in ("abandoned", "gave_up")), "wrong")
