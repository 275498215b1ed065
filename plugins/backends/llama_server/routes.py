"""What llama-server says of its models."""

from __future__ import annotations

import re
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

if TYPE_CHECKING:
    from ..link import Link

SAMPLER = re.compile(
    "temperature|top_[kp]|min_p|typical_p|.*_penalty|repeat_last_n|mirostat|samplers"
)
THINKING = re.compile(r"think|reasoning|thought|<\|channel\|>", re.IGNORECASE)


class Status(Struct):
    value: str = "loaded"
    args: list[str] = []


class Listed(Struct):
    id: str
    aliases: list[str] = []
    status: Status | None = None  # only a router gives one
    meta: dict[str, Any] | None = None

    def names(self) -> set[str]:
        file = PurePath(self.id).name
        return {self.id, *self.aliases, file, file.removesuffix(".gguf")}


class Listing(Struct):
    data: list[Listed]


class Slot(Struct):
    id: int = 0
    n_ctx: int | None = None
    params: dict[str, Any] | None = None


class Props(Struct):
    default_generation_settings: Slot = field(default_factory=Slot)
    total_slots: int | None = None
    model_path: str = ""
    chat_template: str = ""
    chat_template_caps: dict[str, bool] = {}
    modalities: dict[str, bool] = {}
    build_info: str | None = None

    @property
    def context(self) -> int | None:
        return self.default_generation_settings.n_ctx or None

    @property
    def tools(self) -> bool | None:
        return self.chat_template_caps.get("supports_tools")

    @property
    def thinks(self) -> bool | None:
        return bool(THINKING.search(self.chat_template)) if self.chat_template else None

    def sampler(self) -> dict[str, Any]:
        params = self.default_generation_settings.params or {}
        return {
            name: round(value, 6) if isinstance(value, float) else value  # they are float32
            for name, value in params.items()
            if SAMPLER.fullmatch(name)
        }


async def listing(link: Link) -> list[Listed]:
    return (await link.ask("/v1/models", Listing)).data
