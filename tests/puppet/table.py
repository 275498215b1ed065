"""The next-token table that speaks a script, and the weights that realise it."""

import math
from itertools import pairwise

import gguf
import numpy as np
from numpy.typing import NDArray

from tests.puppet.script import Reply
from tests.puppet.vocab import Vocab, builtin_vocab, spell

EOS = "<|im_end|>"
PAD = "<|endoftext|>"
PEAK = 80.0  # logit of the scripted token; no other token gets more than half
PIECE = 12  # characters per scripted token, so that replies stream in chunks


class Table:
    """Which token follows which. A token with no entry is followed by EOS."""

    def __init__(self) -> None:
        self.vocab = vocab = Vocab(dict(builtin_vocab().types), builtin_vocab().merges)
        # Token -> its possible successors, each with a weight in (0, 1].
        self.next: dict[str, tuple[tuple[str, float], ...]] = {}
        self._chains: dict[tuple[str, bool], str] = {}
        for token in (PAD, "<|im_start|>", EOS):
            vocab.types[token] = gguf.TokenType.CONTROL
        for tag in ("think", "tool_call", "tool_response"):
            vocab.types[f"<{tag}>"] = vocab.types[f"</{tag}>"] = gguf.TokenType.USER_DEFINED

    def chain(self, text: str, loop: bool = False) -> str:
        """Add tokens that speak `text`, and return the first.

        A token has one successor and spellings must be unique, so a piece grows
        until it is new. No merge leads to a piece: prompts never contain one.
        """
        if not text:
            return EOS
        if (text, loop) in self._chains:
            return self._chains[text, loop]
        pieces: list[str] = []
        pending = ""
        for char in text:
            pending += char
            token = spell(pending)
            if len(pending) >= PIECE and token not in self.vocab.types and token not in pieces:
                pieces.append(token)
                pending = ""
        tail = spell(pending)
        while pieces and (not tail or tail in self.vocab.types or tail in pieces):
            tail = pieces.pop() + tail
        # A short reply may equal an ordinary token, which already leads to EOS.
        if tail in self.next or (loop and tail in self.vocab.types):
            raise ValueError(f"reply {text!r} collides with another token; reword it")
        pieces.append(tail)
        for token, successor in pairwise([*pieces, pieces[0] if loop else EOS]):
            self.next[self.vocab.add(token)] = ((successor, 1.0),)
        self._chains[text, loop] = pieces[0]
        return pieces[0]

    def add_reply(self, label: str, reply: Reply) -> None:
        """Add the reply's two markers: thinking allowed, and thinking switched off."""
        for suffix, text in (("", reply.think + reply.body), ("_quiet", reply.body)):
            marker = f"<|turn_{label}{suffix}|>"
            self.vocab.types[marker] = gguf.TokenType.CONTROL
            options = reply.choices or ((text, 1.0),)
            self.next[marker] = tuple((self.chain(t, reply.loop), w) for t, w in options)

    def matrices(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return the embedding and output matrices that realise the table.

        Each distinct successor set gets a code with two ones, one in each half
        of the vector. A token is embedded as the code of its successors, whose
        output rows hold the same code. Two codes share at most one position.
        """
        end = ((EOS, 1.0),)
        groups = list(dict.fromkeys([end, *self.next.values()]))
        members = [token for group in groups for token, _ in group]
        if len(members) != len(set(members)):
            raise ValueError("a text under 'choices' may not be used by a different reply")
        half = 16 * math.ceil(math.sqrt(len(groups)) / 16)
        spots = {group: [n // half, half + n % half] for n, group in enumerate(groups)}
        ids = {token: n for n, token in enumerate(self.vocab.types)}
        embedding = np.zeros((len(ids), 2 * half), np.float32)
        output = np.zeros_like(embedding)
        for token, n in ids.items():
            embedding[n, spots[self.next.get(token, end)]] = 1.0
        gain = 2 * math.sqrt(half)  # RMS norm lifts each of the two ones to sqrt(half)
        for group, spot in spots.items():
            for token, weight in group:
                output[ids[token], spot] = (PEAK + math.log(weight)) / gain
        return embedding, output
