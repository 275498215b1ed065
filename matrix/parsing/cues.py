"""The phrases by which an ending is told. They are data: one file per script in `phrases/`."""

import re
import tomllib
from functools import cache
from pathlib import Path

Cue = re.Pattern[str]

SCRIPTS = {
    "cjk": re.compile(r"[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]"),
    "cyrillic": re.compile(r"[\u0400-\u04ff]"),
}
ENGLISH = re.compile(
    r"\b(?:the|i(?:'\w+)?(?= [a-z])(?! test)|it|and|to|of|with|this|that|you|your|now|let|let's|are"
    r"|please|for|not|can|next)\b"
)
FOREIGN = re.compile(
    r"[\u00c0-\u024f\u1e00-\u1eff¿¡]"
    r"|\b(?:el|la|los|las|que|de|le|les|je|il|ich|die|der|das|und|nicht|het|ik|che|non|ho|os|um"
    r"|vou|voy|saya|nie|ora|listo|hecho|pronto|fatto|fertig|erledigt|klaar"
    r"|puedo|pude|este|esta|una|posso|peux|pas|kann)\b"
)


class Cues:
    """One file's phrases. Each is compiled on first use, since a reply needs few of them."""

    promise: Cue  # announces an action
    idle: Cue  # at a promise's verb, makes it one of no action: "I'll leave it", "let me recap"
    someday: Cue  # anywhere in its sentence, makes a promise one for another time
    advice: Cue  # after a success, makes a promise a mere suggestion
    action: Cue  # after work was reported, a promise counts only with one of these
    ask: Cue  # wants something from the user, without a question mark
    offer: Cue  # a question about something extra
    extra: Cue  # makes an offer optional, whatever came before
    addressed: Cue  # a question for the user, which what follows does not answer
    regardless: Cue  # goes on without that answer
    trouble: Cue  # before an offer, a finding that still needs the work
    blocking: Cue  # makes an offer one that the work waits on
    courtesy: Cue  # a closing phrase that means nothing
    surrender: Cue  # it will not go on
    halt: Cue  # after a success, makes a surrender a natural end
    regret: Cue  # an apology, which is a surrender if nothing else is said
    unable: Cue  # something did not work
    caveat: Cue  # makes that a footnote to finished work: "I could not run the tests"
    success: Cue  # the task is done
    assurance: Cue  # claims that too, but may also describe a fix that is yet to be made
    shortfall: Cue  # owns up to a part that is not done
    did: Cue  # something was done
    undone: Cue  # the work has not begun
    negation: Cue  # before a success, takes it back
    outlook: Cue  # after a promise, still looks ahead
    rhetorical: Cue  # a question that the message itself answers

    def __init__(self, name: str) -> None:
        file = Path(__file__).with_name("phrases") / f"{name}.toml"
        self._table = tomllib.loads(file.read_text("utf-8"))
        self._start = "" if name == "cjk" else r"(?<![^\W_])(?=\S)"

    def __getattr__(self, cue: str) -> Cue:
        if cue not in Cues.__annotations__:
            raise AttributeError(cue)
        pattern = "|".join(self._table.get(cue, [])) or "(?!)"
        for word, meaning in self._table.get("words", {}).items():
            pattern = pattern.replace(f"{{{word}}}", meaning)
        setattr(self, cue, compiled := re.compile(f"{self._start}(?:{pattern})"))
        return compiled


def cues_for(text: str) -> Cues:
    """Of the language that most of the text is in."""
    english = len(ENGLISH.findall(text))
    if not text.isascii():
        for name, letter in SCRIPTS.items():
            if len(letter.findall(text)) > 3 * english:
                return _load(name)
    return _load("latin" if len(FOREIGN.findall(text)) > english else "english")


_load = cache(Cues)
