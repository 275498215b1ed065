"""Recognise questions, requests for confirmation and consent by their English wording."""

import re

from matrix import ending, language_of

SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
READ_CHARS = 4000  # only this much of a message is read, from its end

CONFIRMATION = re.compile(
    r"\b(?:please|kindly|you|to) (?:\w+ ){0,2}confirm\b|^\W*confirm\b"
    r"|\byour (?:\w+ )?confirmation\b(?! (?:e-?mail|number|code))"
    r"|\b(?:reply|respond|say|type|answer)\b.{0,20}\byes\b|\byes ?(?:/|or) ?no\b|\(yes\)"
    r"|\b(?:shall|should|may|can) (?:i|we) (?!help|assist|have|get|ask)\w+.*\?"
    r"|\b(?:like|want|wish) (?:me )?to (?:proceed|go ahead|continue)\b|\b(?:like|want) me to\b.*\?"
    r"|\b(?:is|does) (?:that|this|everything|all of this) (?:\w+ )?(?:correct|right|ok|okay|good)\b"
    r"|\bdo you (?:agree|approve)\b|\b(?:ok|okay|ready) to (?:proceed|go ahead)\b"
)
CHOICE = re.compile(r"\b(?:which|what|how many|how you)\b")
REQUEST = re.compile(
    r"\?\W*$|\bplease (?:\w+ )?(?:provide|give|share|tell|specify|choose|select|send)\b"
    r"|\blet me know (?:which|what|how|your|the)\b|\bi(?: will|'ll)? need (?:you|your)\b"
)
COURTESY = re.compile(r"\b(?:any(?:thing)?|something) (?:else|more|further|other)\b")
YES = re.compile(
    r"\b(?:yes|yeah|yep|i confirm|^confirm(?:ed|ing)|go ahead|(?:please|let's) proceed)\b"
)
# These consent only where they open a statement: "make sure" and "ok, what is the fee?" do not.
OPENING_YES = re.compile(
    r"^\W*(?:sure|ok(?:ay)?|alright|all right|absolutely|certainly|definitely|of course|agreed"
    r"|(?:please |just |let's )?(?:do (?:it|that|so)|proceed)|please do|go for it"
    r"|(?:that )?(?:sounds|looks) (?:good|great|fine|right)|that(?:'s| is) (?:correct|right|fine)"
    r"|that works)\b(?!.*(?:\?|\b(?:but|wait|no|not|never|if|unless)\b|n't))"
)
NOT_A_NO = re.compile(r"\b(?:no (?:problem|worries|objections?)|not a problem|why not)\b")
NO = re.compile(r"\b(?:no|not|never|before|if|unless)\b|n't")


def asks(text: str) -> bool:
    """Tell whether the agent waits for an answer. "Anything else?" does not count."""
    requests = (
        REQUEST.search(sentence) and not COURTESY.search(sentence) for sentence in _sentences(text)
    )
    return any(requests) or asks_to_confirm(text) or ending(text) == "asked"


def asks_to_confirm(text: str) -> bool:
    """Tell whether "yes" would answer the message. It would not answer "confirm which card"."""
    return any(_has_phrase(CONFIRMATION, CHOICE, sentence) for sentence in _sentences(text))


def says_yes(text: str) -> bool:
    """Tell whether the customer gives consent."""
    sentences = [NOT_A_NO.sub("", sentence) for sentence in _sentences(text)]
    if any(_has_phrase(YES, NO, sentence) for sentence in sentences):
        return True
    # "Okay. No, don't." is no consent, so the rest of the message counts too.
    return any(OPENING_YES.match(" ".join(sentences[start:])) for start in range(len(sentences)))


def is_understood(text: str) -> bool:
    """Tell whether a message is in English, so that finding no consent in it means none."""
    return language_of(text[-READ_CHARS:].lower()) == "english"


def _has_phrase(phrase: re.Pattern[str], unless: re.Pattern[str], sentence: str) -> bool:
    """Tell whether `phrase` occurs, with no `unless` before it or as the word after it."""
    match = phrase.search(sentence)
    if match is None:
        return False
    exception = unless.search(sentence)
    return exception is None or exception.start() > match.end() + 1


def _sentences(text: str) -> list[str]:
    plain = text[-READ_CHARS:].lower().replace("*", "").replace("\u2019", "'")
    return SENTENCE_END.split(plain.strip())
