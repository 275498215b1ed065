"""Encodes a reply as a list of output items, each announced, streamed and then repeated whole."""

import time
from itertools import count
from secrets import token_hex
from typing import Any

from matrix.gateway.dialects.dialect import Dialect, Json, as_object, event
from matrix.gateway.dialects.openai_chat import OpenAIChat
from matrix.gateway.dialects.openai_responses.request import decode_request
from matrix.types.chat import Call, Delta, Refusal, Reply, Usage

PART_TYPES = {"text": "output_text", "reasoning": "reasoning_text"}
# Codex tries a failed stream again unless it knows the code.
ERROR_CODES = {"overflow": "context_length_exceeded", "server": "server_error"}


class OpenAIResponses(Dialect):
    overflow = OpenAIChat.overflow
    streams_overflow = True

    def __init__(self, body: Json) -> None:
        self.request, self.tools = decode_request(body)
        self.id, self.created = token_hex(12), int(time.time())
        self.sequence = count()
        self.output: list[Json] = []  # the items that are done
        self.channel: str | None = None  # of the item that is being streamed
        self.pieces: list[str] = []

    def whole(self, reply: Reply) -> Json:
        for channel, text in (("reasoning", reply.reasoning), ("text", reply.text)):
            if text:
                self.output.append(self._prose(channel, [_part(channel, text)]))
        for call in reply.calls:
            self.output.append(self._call(call))
        return self._finished(reply)

    @classmethod
    def error(cls, refusal: Refusal) -> Json:
        return OpenAIChat.error(refusal)

    def opening(self) -> bytes:
        return self._event("created", response=self._response("in_progress"))

    def delta(self, delta: Delta) -> bytes:
        start = b"" if delta.channel == self.channel else self._stop() + self._start(delta.channel)
        self.pieces.append(delta.text)
        kind = f"{PART_TYPES[delta.channel]}.delta"
        return start + self._about_part(kind, delta=delta.text, logprobs=[])

    def closing(self, reply: Reply) -> bytes:
        events = [self._stop()]
        for call in reply.calls:
            item = self._call(call)
            key = "arguments" if "arguments" in item else "input"
            kind = f"{item['type']}_{key}"
            events += [
                self._about_item("output_item.added", item=item | {key: ""}),
                self._about_item(f"{kind}.delta", delta=item[key]),
                self._about_item(f"{kind}.done", name=item["name"], **{key: item[key]}),
                self._done(item),
            ]
        response = self._finished(reply)
        return b"".join([*events, self._event(response["status"], response=response)])

    def failure(self, refusal: Refusal) -> bytes:
        code = ERROR_CODES.get(refusal.kind, "invalid_prompt")
        error = {"code": code, "message": self.words(refusal)}
        return self._event("failed", response=self._response("failed", error=error))

    def keep_alive(self) -> bytes:
        return self._event("in_progress", response=self._response("in_progress"))

    def _start(self, channel: str) -> bytes:
        self.channel, self.pieces = channel, []
        added = self._about_item("output_item.added", item=self._prose(channel, []))
        return added + self._about_part("content_part.added", part=_part(channel, ""))

    def _stop(self) -> bytes:
        channel, self.channel = self.channel, None
        if channel is None:
            return b""
        part = _part(channel, "".join(self.pieces))
        return (
            self._about_part(f"{part['type']}.done", text=part["text"], logprobs=[])
            + self._about_part("content_part.done", part=part)
            + self._done(self._prose(channel, [part]))
        )

    def _done(self, item: Json) -> bytes:
        done = self._about_item("output_item.done", item=item)
        self.output.append(item)
        return done

    def _event(self, kind: str, **fields: Any) -> bytes:
        return event(f"response.{kind}", sequence_number=next(self.sequence), **fields)

    def _about_item(self, kind: str, **fields: Any) -> bytes:
        return self._event(kind, output_index=len(self.output), item_id=self._item_id(), **fields)

    def _about_part(self, kind: str, **fields: Any) -> bytes:
        return self._about_item(kind, content_index=0, **fields)

    def _item_id(self) -> str:
        return f"item_{self.id}_{len(self.output)}"

    def _prose(self, channel: str, content: list[Json]) -> Json:
        status = "completed" if content else "in_progress"
        item = {"id": self._item_id(), "status": status, "content": content}
        if channel == "reasoning":
            return {"type": "reasoning", "summary": [], **item}
        return {"type": "message", "role": "assistant", **item}

    def _call(self, call: Call) -> Json:
        item = {"id": self._item_id(), "status": "completed", "call_id": call.id, "name": call.name}
        tool = self.tools.get(call.name)
        if tool and tool.namespace:
            item |= {"namespace": tool.namespace, "name": tool.name}
        if tool and tool.type == "custom":
            text = as_object(call.arguments).get("input", call.arguments)
            return {"type": "custom_tool_call", **item, "input": str(text)}
        return {"type": "function_call", **item, "arguments": call.arguments}

    def _finished(self, reply: Reply) -> Json:
        usage = _usage(reply.usage)
        if reply.cut_short:
            why = {"reason": "max_output_tokens"}
            return self._response("incomplete", usage=usage, incomplete_details=why)
        return self._response("completed", usage=usage)

    def _response(self, status: str, **fields: Any) -> Json:
        return {
            "id": f"resp_{self.id}",
            "object": "response",
            "created_at": self.created,
            "model": self.request.model,
            "status": status,
            "output": self.output,
            **fields,
        }


def _part(channel: str, text: str) -> Json:
    annotations: Json = {"annotations": []} if channel == "text" else {}
    return {"type": PART_TYPES[channel], "text": text, **annotations}


def _usage(usage: Usage) -> Json | None:
    if usage.prompt_tokens is None and usage.completion_tokens is None:
        return None
    prompt, completion = usage.prompt_tokens or 0, usage.completion_tokens or 0
    return {
        "input_tokens": prompt,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens or 0},
        "output_tokens": completion,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
        "total_tokens": prompt + completion,
    }
