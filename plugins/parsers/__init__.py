"""Parsers for tool calls that a model wrote as text, one file per family of formats."""

from matrix import Parser, hookimpl


@hookimpl
def register_parsers() -> list[Parser]:
    from . import (
        deepseek,
        function_tags,
        gemma,
        glm,
        harmony,
        invoke,
        json_calls,
        kimi,
        mistral,
        pythonic,
        tool_tags,
    )

    families = (deepseek, function_tags, gemma, glm, harmony, invoke, json_calls, kimi, mistral)
    return [family.parser for family in (*families, pythonic, tool_tags)]
