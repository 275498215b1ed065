"""OpenAI's responses: Codex. Both directions are long, so each has its own file."""

from matrix.gateway.dialects.openai_responses.reply import OpenAIResponses as OpenAIResponses
