"""A LangGraph agent for `client=command`: it drafts three answers at once, then merges them.

    python3 -m venv agent-env && agent-env/bin/pip install -r requirements.txt
    matrix run model=qwen3-coder task=functions client=command \\
        'client.argv=[./agent-env/bin/python,./agent.py]'

It speaks through ChatOpenAI, or through ChatOllama when given the argument `ollama`. Both find the
gateway by their usual environment variables.
"""

import operator
import os
import sys
from typing import Annotated, TypedDict

from langchain_core.language_models import BaseChatModel
from langgraph.graph import START, StateGraph
from langgraph.types import Send

ANGLES = ("the simplest solution", "edge cases", "speed on large inputs")


class State(TypedDict, total=False):
    task: str
    angle: str
    drafts: Annotated[list[str], operator.add]
    answer: str


def connect() -> BaseChatModel:
    if sys.argv[1:] == ["ollama"]:
        from langchain_ollama import ChatOllama

        return ChatOllama(model=os.environ["MATRIX_MODEL"], temperature=0.7)
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=os.environ["MATRIX_MODEL"], temperature=0.7)


def fan_out(state: State) -> list[Send]:
    return [Send("draft", {"task": state["task"], "angle": angle}) for angle in ANGLES]


def draft(state: State) -> State:
    reply = model.invoke([("system", f"Focus on {state['angle']}."), ("user", state["task"])])
    return {"drafts": [reply.text]}


def merge(state: State) -> State:
    advice = "Give one final answer, using the best of these drafts.\n\n"
    reply = model.invoke(
        [("system", advice + "\n\n".join(state["drafts"])), ("user", state["task"])]
    )
    return {"answer": reply.text}


if __name__ == "__main__":
    model = connect()
    graph = StateGraph(State).add_node(draft).add_node(merge)
    graph.add_conditional_edges(START, fan_out).add_edge("draft", "merge")
    print(graph.compile().invoke({"task": sys.stdin.read()})["answer"])
