import random
from types import SimpleNamespace

import pytest
from matrix.plugins.tasks.conversation.dialogue import Dialogue, ToolEvent, audit_writes
from matrix.plugins.tasks.conversation.wording import asks, says_yes

from matrix import Action, Said, asks_to_confirm

CONFIRMATIONS = [
    "I will cancel H903. Shall I proceed?",
    "Please **confirm** (yes) and I will do it.\n\n- Loan: L501",
    "Reply with “yes” to go on.",
    "Would you like me to renew it?",
    "Do you confirm the exchange?",
    "The hold moves to Harbour. Is that correct?",
]
QUESTIONS = [
    "Which card should I use?",
    "Please confirm which card you would like to use.",
    "Please provide your email address.",
    "Let me know your preferred branch, and I'll place the hold.",
    "Option A or B?",
]
STATEMENTS = [
    "Hello.",
    "It is renewed. Is there anything else I can help you with?",
    "I can confirm that it is due on 2031-03-25.",
    "Your confirmation email is on its way. Let me know if you need anything else.",
    "",
]


@pytest.mark.parametrize("text", CONFIRMATIONS + QUESTIONS + STATEMENTS)
def test_what_the_agent_waits_for(text):
    assert (asks(text), asks_to_confirm(text)) == (text not in STATEMENTS, text in CONFIRMATIONS)


def test_what_counts_as_a_yes():
    for text in ("Yes.", "yes, please, and not the other", "Thanks! Please go ahead.", "Confirmed"):
        assert says_yes(text), text
    for text in ("Sure, do it.", "No problem, go ahead.", "OK!", "Thanks. That sounds good."):
        assert says_yes(text), text
    for text in ("I am not sure.", "Make sure of it.", "Okay, what is the fee?", "OK. No, stop."):
        assert not says_yes(text), text
    for text in ("No, don't go ahead.", "It came yesterday.", "Before I say yes: what is the fee?"):
        assert not says_yes(text), text


@pytest.mark.parametrize(
    ("answer", "unconfirmed"),
    [
        ("Yes, please.", 0),
        ("What is the fee?", 1),
        ("No.", 1),
        ("Sí, adelante.", None),
        ("Ja, das ist gut.", None),
        ("好的。", None),
    ],
)
def test_consent_in_another_language_is_unknown(answer, unconfirmed):
    events = [Said("agent", "Shall I?"), Said("customer", answer), ToolEvent(Action("renew", {}))]
    rules = SimpleNamespace(is_write=lambda name: True)
    assert audit_writes(Dialogue(events), rules, [])["unconfirmed_writes"] == unconfirmed


def test_a_request_for_confirmation_is_found_among_any_statements():
    rng = random.Random(6)
    for _ in range(200):
        lines = [*rng.choices(STATEMENTS, k=rng.randrange(5)), rng.choice(CONFIRMATIONS)]
        rng.shuffle(lines)
        assert asks_to_confirm(rng.choice([" ", "\n", "\r\n\r\n"]).join(lines)), lines
