"""The replies of a script."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Reply:
    """One assistant turn."""

    body: str = ""
    think: str = ""
    loop: bool = False
    choices: tuple[tuple[str, float], ...] = ()

    @classmethod
    def parse(cls, raw: Any) -> Reply:
        if isinstance(raw, str):
            raw = {"text": raw}
        known = {"text", "think", "tool_calls", "text_tool_calls", "loop", "choices"}
        if not isinstance(raw, dict) or raw.keys() - known:
            raise ValueError(f"a reply is a string or an object with keys in {sorted(known)}")
        if "choices" in raw:
            weights = raw["choices"]
            if len(raw) > 1 or not weights or min(weights.values()) <= 0:
                raise ValueError("'choices' stands alone and maps texts to positive weights")
            top = max(weights.values())
            return cls(choices=tuple((text, w / top) for text, w in weights.items()))
        parts = [raw["text"]] if raw.get("text") else []
        parts += [call_json(call) for call in raw.get("text_tool_calls", [])]
        parts += [f"<tool_call>\n{call_json(c)}\n</tool_call>" for c in raw.get("tool_calls", [])]
        think = f"<think>\n{raw['think']}\n</think>\n\n" if raw.get("think") else ""
        return cls("\n".join(parts), think, bool(raw.get("loop")))


def call_json(call: dict[str, Any]) -> str:
    ordered = {"name": call["name"], "arguments": call.get("arguments", {})}
    return json.dumps(ordered, ensure_ascii=False)
