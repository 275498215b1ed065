"""Classify an agent's last message as finished, asked, abandoned or gave_up.

The message is split into sentences, which are matched against the phrases of its language in
`phrases/`. What is said last counts, so the closing sentences are read backwards until one
decides. If none does, the ending is `finished`: to take a summary for an abandoned task is
the worse error.
"""

# ruff: noqa: RUF001

import hashlib
import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from matrix.parsing.reasoning import split_reasoning
from matrix.types.episode import Ending

CODE_BLOCK = re.compile(r"(```|~~~).*?(?:\1|\Z)", re.DOTALL)
CODE_PLACEHOLDER = "[code]"
CODE_SENTENCE = "code]"  # the placeholder as a sentence, which has no leading symbols
QUOTATION = re.compile(
    r"""`[^`\n]+`|"[^"\n]+"|“[^”\n]+”|「[^」\n]+」|(?<!\w)'[^'\n]+'(?!\w)|(?m:^> .*)"""
)
# Special tokens, and Markdown's asterisks.
MARKUP = re.compile(r"<\|(?:channel|start)\|>\w*|<\|\w+\|>|^assistantfinal|\*+(?=\S)|(?<=\S)\*+")
LIST_MARKER = re.compile(r"\s*(?:[-*+•]|\(?(?:\d+|[a-z])[.)]|\|)\s+(?:\[.\] )?")
SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？])")
CLAUSE_BREAK = re.compile(r"[,;:] (?:but )?|，| but ")
QUESTION_MARK = re.compile(r"[?？]\W*(?:\(.*\)\W*)?$")
LEADING_SYMBOLS = re.compile(r"^\W+")
DASH = re.compile(r"\s*[—–]\s*| - ")

# Only the end of a message, and of each sentence, is read.
MAX_MESSAGE_CHARS = 3000
MAX_SENTENCES = 30
MAX_SENTENCE_CHARS = 400
CLOSING_SENTENCES = 3  # only so many, with the lists among them, can decide the ending
ANSWER_SENTENCES = 3  # so many before an offer are an answer, whatever they say


def ending(text: str) -> Ending:
    """Classify how a message ends the agent's turn, by what it says and not by what was done."""
    return _parse_message(prose(text)[-MAX_MESSAGE_CHARS:]).ending()


def claims_success(text: str) -> bool:
    """Check whether a message says that the work is done, and admits no failure after that."""
    return _parse_message(prose(text)[-MAX_MESSAGE_CHARS:]).claims_success()


def prose(text: str) -> str:
    """Return what a message says to the user: no reasoning, and a placeholder for code blocks."""
    return CODE_BLOCK.sub(f"\n{CODE_PLACEHOLDER}\n", split_reasoning(text)[1])


@cache
def rules_digest() -> str:
    """Return a digest of the files that decide an ending, and so whether a model is nudged."""
    here = Path(__file__)
    files = [here, here.with_name("reasoning.py"), *sorted(here.parent.glob("phrases/*.toml"))]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:12]


class Sentence(NamedTuple):
    """One sentence in lower case, with `x` in place of each quotation."""

    text: str
    in_list: bool  # it is in an item of a list, or stands for a block of code


class FinalMessage(NamedTuple):
    """A message's sentences, and the rules that classify it."""

    sentences: list[Sentence]
    phrases: "Phrases"

    def ending(self) -> Ending:
        """Return the ending given by the last of the closing sentences that decides one."""
        unread = CLOSING_SENTENCES
        for index, sentence in reversed(list(enumerate(self.sentences))):
            if unread and self._matters(sentence):
                if decided := self._decide(index):
                    return "asked" if decided != "asked" and self._awaits_answer(index) else decided
                unread -= not sentence.in_list
        apologises = any(self.phrases.regret.search(sentence.text) for sentence in self.sentences)
        return "gave_up" if apologises and not self._any_work(self.sentences) else "finished"

    def claims_success(self) -> bool:
        """Check whether the last sentence that tells of success or failure tells of success."""
        for text, _ in reversed(self.sentences):
            if self._reports_failure(text) or self.phrases.shortfall.search(text):
                return False
            if self._reports_success(text) or self.phrases.assurance.search(text):
                return True
        return False

    def _decide(self, index: int) -> Ending | None:
        """Return the ending that one sentence gives, or None to leave it to an earlier one."""
        (text, in_list), phrases = self.sentences[index], self.phrases
        before = self.sentences[:index]
        after = list(filter(self._matters, self.sentences[index + 1 :]))
        if QUESTION_MARK.search(text) if in_list else self._is_question(text):
            return "asked" if self._needs_answer(text, before, after) else None
        if self._gives_up(text):
            stops_after_success = phrases.halt.search(text) and self._any_success(self.sentences)
            return None if stops_after_success else "gave_up"
        if self._has_open_promise(text, after):
            is_advice = (in_list or phrases.advice.search(text)) and self._any_success(before)
            is_remark = not phrases.action.search(text) and self._any_work(before)
            if is_advice or is_remark:
                return None
            is_proposal = any(self._is_offer(later.text) for later in after)
            return "asked" if is_proposal else "abandoned"
        if self._reports_failure(text):
            is_caveat = phrases.caveat.search(text) and self._any_work(self.sentences)
            return None if is_caveat or self._any_success(after) else "gave_up"
        if index == len(self.sentences) - 1 and text.endswith((":", "：")):
            return "abandoned"  # it introduces something that never comes
        return "finished" if not in_list and self._reports_success(text) else None

    def _needs_answer(self, question: str, before: list[Sentence], after: list[Sentence]) -> bool:
        """Check that a question is not rhetorical, nor an offer that follows the answer."""
        phrases = self.phrases
        if not self._addresses_user(question) and (self._any_work(after) or self._outcome(after)):
            return False
        if not (before and self._is_offer(question)) or phrases.blocking.search(question):
            return True
        if any(phrases.undone.search(sentence.text) for sentence in _last_prose(before)):
            return True
        return bool(phrases.permission.search(question)) and not self._any_answer(before)

    def _awaits_answer(self, index: int) -> bool:
        """Check whether a sentence depends on a question just before it: "Which? I'll fix it"."""
        sentence, phrases = self.sentences[index], self.phrases
        if phrases.regardless.search(sentence.text) or phrases.did.search(sentence.text):
            return False
        return any(
            self._matters(earlier)
            and self._is_question(earlier.text)
            and self._addresses_user(earlier.text)
            and self._needs_answer(
                earlier.text, self.sentences[: self.sentences.index(earlier)], [sentence]
            )
            for earlier in _last_prose(self.sentences[:index])
        )

    def _has_open_promise(self, text: str, after: list[Sentence]) -> bool:
        """Check whether a sentence announces an action, and what follows does not report on it."""
        phrases = self.phrases
        if all(map(self._is_idle, phrases.promise.finditer(text))) or phrases.someday.search(text):
            return False
        outcome = self._outcome(after)
        shows_code = any(later.text == CODE_SENTENCE for later in after)
        return len(outcome) < (1 if shows_code else 2) and not self._any_work(outcome)

    def _outcome(self, after: list[Sentence]) -> list[Sentence]:
        """Return the sentences that report on an earlier one. Lists and forecasts do not."""
        outlook = self.phrases.outlook
        return [later for later in after if not (later.in_list or outlook.search(later.text))]

    def _is_idle(self, promise: re.Match[str]) -> bool:
        """Check whether a promise is of no action, as in "I'll leave it"."""
        idle = self.phrases.idle.search(promise.string, promise.start())
        return idle is not None and idle.start() <= promise.end() + 1

    def _matters(self, sentence: Sentence) -> bool:
        """Check that a sentence is more than a polite closing phrase."""
        return not self.phrases.courtesy.search(sentence.text) or self._gives_up(sentence.text)

    def _is_question(self, text: str) -> bool:
        return bool(QUESTION_MARK.search(text) or self.phrases.ask.search(text))

    def _is_offer(self, text: str) -> bool:
        return self._is_question(text) and bool(self.phrases.offer.search(text))

    def _addresses_user(self, text: str) -> bool:
        return bool(self.phrases.ask.search(text) or self.phrases.addressed.search(text))

    def _gives_up(self, text: str) -> bool:
        match = self.phrases.surrender.search(text)
        return match is not None and not self._reports_success(text, match.end())

    def _reports_failure(self, text: str) -> bool:
        match = self.phrases.unable.search(text)
        return match is not None and not self._reports_success(text, match.end())

    def _reports_success(self, text: str, start: int = 0) -> bool:
        """Check for a phrase of success, from `start` on, that its clause does not negate."""
        for match in self.phrases.success.finditer(text, start):
            clause = CLAUSE_BREAK.split(text[: match.end()])[-1]
            if not self.phrases.negation.search(clause) or self.phrases.success.fullmatch(clause):
                return True
        return False

    def _any_success(self, sentences: list[Sentence]) -> bool:
        return any(self._reports_success(text) for text, _ in sentences)

    def _any_answer(self, sentences: list[Sentence]) -> bool:
        """Check whether the sentences report work, show code, or are long enough for an answer."""
        shows_code = any(sentence.text == CODE_SENTENCE for sentence in sentences)
        return shows_code or len(sentences) >= ANSWER_SENTENCES or self._any_work(sentences)

    def _any_work(self, sentences: list[Sentence]) -> bool:
        """Check whether any of the sentences reports that something was done."""
        did = self.phrases.did
        return any(did.search(text) or self._reports_success(text) for text, _ in sentences)


def _last_prose(sentences: list[Sentence]) -> list[Sentence]:
    """Return the last three sentences that are not in a list."""
    return [sentence for sentence in sentences if not sentence.in_list][-3:]


@lru_cache(maxsize=8)
def _parse_message(text: str) -> FinalMessage:
    plain = MARKUP.sub("", QUOTATION.sub("x", text.replace("’", "'"))).lower()
    sentences = []
    for line in DASH.sub(", ", plain).splitlines():
        marker = LIST_MARKER.match(line)
        in_list = bool(marker) or line == CODE_PLACEHOLDER
        for piece in SENTENCE_BREAK.split(line[marker.end() if marker else 0 :]):
            if sentence := LEADING_SYMBOLS.sub("", piece.strip()):
                sentences.append(Sentence(sentence[-MAX_SENTENCE_CHARS:], in_list))
    return FinalMessage(sentences[-MAX_SENTENCES:], _load_phrases(language_of(plain)))


# The phrases of each language

NON_LATIN_LETTERS = {
    "cjk": re.compile(r"[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]"),
    "cyrillic": re.compile(r"[\u0400-\u04ff]"),
}
ENGLISH_WORD = re.compile(
    r"\b(?:the|i(?:'\w+)?(?= [a-z])(?! test)|it|and|to|of|with|this|that|you|your|now|let|let's|are"
    r"|please|for|not|can|next)\b"
)
# An accented letter or a common word of another language that is written in Latin letters.
OTHER_LATIN_LANGUAGE = re.compile(
    r"[\u00c0-\u024f\u1e00-\u1eff¿¡]"
    r"|\b(?:el|la|los|las|que|de|le|les|je|il|ich|die|der|das|und|nicht|het|ik|che|non|ho|os|um"
    r"|vou|voy|saya|nie|ora|listo|hecho|pronto|fatto|fertig|erledigt|klaar"
    r"|puedo|pude|este|esta|una|posso|peux|pas|kann)\b"
)


class Phrases:
    """One file of `phrases/`, with a pattern for each of its lists.

    A list is compiled on first use, since a message needs few of them. `{word}` in a phrase stands
    for that entry of the file's `words` table.
    """

    # Announcing an action
    promise: re.Pattern[str]  # announces an action
    idle: re.Pattern[str]  # at a promise's verb, shows that it is no action: "let me recap"
    someday: re.Pattern[str]  # anywhere in its sentence, puts a promise off to another time
    advice: re.Pattern[str]  # after a success, makes a promise a mere suggestion
    action: re.Pattern[str]  # after work was reported, a promise counts only with one of these
    outlook: re.Pattern[str]  # after a promise, still looks ahead

    # Asking
    ask: re.Pattern[str]  # wants something from the user, without a question mark
    addressed: re.Pattern[str]  # marks a question as the user's to answer, whatever follows
    regardless: re.Pattern[str]  # goes on without that answer
    offer: re.Pattern[str]  # a question that offers further work
    permission: re.Pattern[str]  # an offer that is optional only after an answer: "should I"
    blocking: re.Pattern[str]  # makes an offer one that the task waits on
    undone: re.Pattern[str]  # before an offer, says that the work has not begun

    # Giving up
    surrender: re.Pattern[str]  # says that the agent will not go on
    halt: re.Pattern[str]  # after a success, makes a surrender a natural end
    regret: re.Pattern[str]  # an apology, which means giving up if nothing else is said
    unable: re.Pattern[str]  # says that something did not work
    caveat: re.Pattern[str]  # makes that a note on finished work: "I could not run the tests"

    # Reporting work
    did: re.Pattern[str]  # says that something was done
    success: re.Pattern[str]  # says that the task is done
    negation: re.Pattern[str]  # before a success in the same clause, negates it
    assurance: re.Pattern[str]  # claims success, but may describe a fix that is yet to be made
    shortfall: re.Pattern[str]  # admits that a part is not done
    courtesy: re.Pattern[str]  # a closing phrase that means nothing

    def __init__(self, language: str) -> None:
        file = Path(__file__).with_name("phrases") / f"{language}.toml"
        self._lists = tomllib.loads(file.read_text("utf-8"))
        # A phrase must start at the start of a word, except in scripts that have no spaces.
        self._word_start = "" if language == "cjk" else r"(?<![^\W_])(?=\S)"

    def __getattr__(self, name: str) -> re.Pattern[str]:
        if name not in Phrases.__annotations__:
            raise AttributeError(name)
        source = "|".join(self._lists.get(name, [])) or "(?!)"
        for word, expansion in self._lists.get("words", {}).items():
            source = source.replace(f"{{{word}}}", expansion)
        pattern = re.compile(f"{self._word_start}(?:{source})")
        setattr(self, name, pattern)
        return pattern


_load_phrases = cache(Phrases)


def language_of(text: str) -> str:
    """Name the main language of a lower-case text: english, latin (any other), cyrillic or cjk."""
    english_words = len(ENGLISH_WORD.findall(text))
    if not text.isascii():
        for script, letter in NON_LATIN_LETTERS.items():
            if len(letter.findall(text)) > 3 * english_words:
                return script
    return "latin" if len(OTHER_LATIN_LANGUAGE.findall(text)) > english_words else "english"
