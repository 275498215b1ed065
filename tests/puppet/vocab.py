"""A byte-level BPE tokenizer: about 2.5 characters a token on prose."""

import math
import string
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, product

import gguf

# Merged first, so a hyphen glues onto what follows. All but "-t" have a twin.
GLUED = ["-fl", "_fl", "-q", "_q", "-h", "_h", "-t"]
SYMBOLS = ['":', '",', '{"', '"}', ' "', '":"', '","', '":{"', "}}", "()", "):", " =", " -", "**"]
SPACING = ["\n\n", ".\n", ".\n\n", ":\n", "  ", "   ", "    ", "       ", "\t\t", "\t\t\t"]
WORDS = """
the and for that this with you not are use when will from should can have any all only before
after must each other them they your into more than then there which what about also does make
file files tool tools user code command commands name type string description parameters object
properties required function path directory read write edit search test tests task output input
content line lines text return import class self error example current existing changes run
"""


def byte_alphabet() -> list[str]:
    """The printable stand-in that byte-level BPE uses for each byte value."""
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    spare = iter(range(256, 512))
    return [chr(b if b in printable else next(spare)) for b in range(256)]


ALPHABET = byte_alphabet()


def spell(text: str) -> str:
    return "".join(ALPHABET[b] for b in text.encode())


@dataclass
class Vocab:
    """Token spellings in id order, with their types, and merges in rank order."""

    types: dict[str, gguf.TokenType] = field(default_factory=dict)
    merges: dict[tuple[str, str], int] = field(default_factory=dict)

    def add(self, token: str) -> str:
        self.types.setdefault(token, gguf.TokenType.NORMAL)
        return token

    def learn(self, word: str) -> None:
        """Append whatever merges are missing for `word` to be a single token."""
        parts = list(spell(word))
        while len(parts) > 1:
            pairs = list(pairwise(parts))
            best = min(pairs, key=lambda pair: self.merges.get(pair, math.inf))
            self.merges.setdefault(best, len(self.merges))
            at = pairs.index(best)
            parts[at : at + 2] = [self.add("".join(best))]


@cache
def builtin_vocab() -> Vocab:
    vocab = Vocab(dict.fromkeys(ALPHABET, gguf.TokenType.NORMAL))
    lower = string.ascii_lowercase
    common = [lead + w for w in WORDS.split() for lead in (" ", "")]
    pairs = ["".join(p) for p in product(string.ascii_letters, lower)]
    triples = ["".join(p) for p in product(lower, repeat=3) if set(p) & set("aeiouy")]
    spaced = [" " + w for w in (*string.ascii_letters, *pairs, *triples)]
    for word in (*GLUED, *SYMBOLS, *SPACING, *common, *pairs, *triples, *spaced):
        vocab.learn(word)
    return vocab
