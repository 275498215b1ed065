"""What Ollama says of its models."""

from __future__ import annotations

import re
from datetime import datetime
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct, field

if TYPE_CHECKING:
    from ..link import Link

DEFAULT_SAMPLER = {"temperature": 0.8, "top_k": 40, "top_p": 0.9, "min_p": 0, "repeat_penalty": 1.1}


class Entry(Struct):
    """A model on disk, or in memory."""

    name: str
    digest: str = ""
    size: int = 0
    size_vram: int = 0
    context_length: int | None = None
    expires_at: datetime | None = None


class Entries(Struct):
    models: list[Entry] | None


class Version(Struct):
    version: str

    def forbids_truncation(self) -> bool:
        return [int(number) for number in re.findall(r"\d+", self.version)[:3]] >= [0, 12, 6]


class Details(Struct):
    family: str = ""
    quantization_level: str = ""


class Card(Struct):
    modelfile: str = ""
    parameters: str = ""
    capabilities: list[str] | None = None
    details: Details = field(default_factory=Details)

    def can(self, capability: str) -> bool | None:
        return None if self.capabilities is None else capability in self.capabilities

    def weights(self) -> list[str]:
        return re.findall("^FROM (.*)", self.modelfile, re.MULTILINE)

    def stops(self) -> list[str]:
        return [value for name, value in self._parameters() if name == "stop"]

    def sampler(self) -> dict[str, Any]:
        other = re.compile("stop|num_(?!predict)|use_|main_gpu")
        own = {name: value for name, value in self._parameters() if not other.match(name)}
        return DEFAULT_SAMPLER | own

    def _parameters(self) -> list[tuple[str, Any]]:
        lines = re.findall(r"^(\w+) +(.*)", self.parameters, re.MULTILINE)
        return [(name, _value(text)) for name, text in lines]


async def entries(link: Link, path: str) -> list[Entry]:
    return (await link.ask(path, Entries)).models or []


async def card(link: Link, name: str) -> Card:
    return await link.ask("/api/show", Card, {"model": name})


def _value(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # Go quotes a few characters otherwise than JSON does
        return text.strip('"')
