"""The wire formats that clients speak, by the path that they post to."""

from matrix.gateway.dialects.anthropic_messages import AnthropicMessages
from matrix.gateway.dialects.dialect import Dialect
from matrix.gateway.dialects.ollama_chat import OllamaChat
from matrix.gateway.dialects.openai_chat import OpenAIChat
from matrix.gateway.dialects.openai_responses import OpenAIResponses

ROUTES: dict[str, type[Dialect]] = {
    "/chat/completions": OpenAIChat,
    "/messages": AnthropicMessages,
    "/responses": OpenAIResponses,
    "/api/chat": OllamaChat,
}
