"""Runs in the jail, without matrix: one episode of one tau-bench task, driven over stdin.

Usage: bridge.py ENV NUMBER IMPORT_FOLDER...
"""

import gc
import json
import marshal
import os
import sys
from importlib import import_module
from types import SimpleNamespace
from typing import Any


class Episode:
    def __init__(self, name: str) -> None:
        # Only upstream's model customers call litellm, and ours are outside.
        sys.modules["litellm"] = SimpleNamespace(completion=None)  # type: ignore[assignment]
        self.name, self.action = name, import_module("tau_bench.types").Action

    def start(self, number: int) -> dict[str, Any]:
        self.env = import_module("tau_bench.envs").get_env(
            self.name, user_strategy="human", user_model="", task_split="test", task_index=number
        )
        self.env.user = SimpleNamespace(step=lambda content: "", get_total_cost=lambda: 0.0)
        self.first: Any = None  # the data before the first write
        self.last_call: Any = None
        return {"policy": self.env.wiki, "tools": [one["function"] for one in self.env.tools_info]}

    def act(self, name: str, arguments: dict[str, Any], is_write: bool) -> dict[str, Any]:
        action = self.action(name=name, kwargs=arguments)
        if name in self.env.terminate_tools:
            self.last_call = action  # its step would score the episode, on the agent's clock
            return {"text": ""}
        before = marshal.loads(marshal.dumps(self.env.data)) if is_write else None
        self.first = self.first or before
        text = self.env.step(action).observation
        return {"text": text, "changed": is_write and before != self.env.data}

    def reward(self, said: list[str]) -> dict[str, Any]:
        """Exactly one `calculate_reward()`: it puts the ground truth in place of the data."""
        for text in said:
            self.env.step(self.action(name="respond", kwargs={"content": text}))
        data = self.env.data
        if self.last_call:
            result = self.env.step(self.last_call).info.reward_info
        else:
            result = self.env.calculate_reward()
        passed = result.reward == 1
        missed = [one for one, found in getattr(result.info, "outputs", {}).items() if not found]
        return {
            "passed": passed,
            # Where an output is missing, upstream does not tell what it thought of the data.
            "state_ok": data == self.env.data if missed else passed,
            "changed": self.first is not None and self.first != data,
            "missed": missed,
        }


def answer(value: dict[str, Any]) -> None:
    text = json.dumps(value)
    print(f"\0{len(text)}\n{text}", end="", flush=True)


if __name__ == "__main__":
    gc.disable()  # it would only walk the database again and again, for half of the time
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    sys.path += sys.argv[3:]
    episode = Episode(sys.argv[1])
    answer(episode.start(int(sys.argv[2])))
    for line in sys.stdin.buffer:
        method, *arguments = json.loads(line)
        answer(getattr(episode, method)(*arguments))
