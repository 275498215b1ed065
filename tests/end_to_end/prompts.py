"""Real servers that show the prompt which their model last saw."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests import servers

CONTEXT = 65536  # the puppet's tokens are short

# A plugin that keeps each request as the client sent it, which evidence does not.
RECORDER = """
import json

from matrix.gateway.dialects import ROUTES


def recording(path, dialect):
    class Recording(dialect):
        def __init__(self, body):
            with open("sent.jsonl", "a") as sent:
                print(json.dumps([path, body]), file=sent)
            super().__init__(body)

    return Recording


ROUTES.update({path: recording(path, dialect) for path, dialect in ROUTES.items()})
"""


@dataclass
class Showing:
    name: str
    url: str
    log: Path

    def last_prompt(self, model):
        if self.name == "llama_server":
            return servers.ask(f"{self.url}/slots?model={model}").json()[0]["prompt"]
        lines = self.log.read_text().splitlines()
        last = next(line for line in reversed(lines) if 'msg="completion request" prompt=' in line)
        return json.loads(re.search('prompt=(".*")', last)[1])

    def send_directly(self, route, body):
        reply = servers.ask(f"{self.url}/v1{route}", body)
        assert reply.is_success, reply.text


@contextmanager
def showing(name, models, home):
    if name == "ollama":
        variables = {"OLLAMA_DEBUG": "2", "OLLAMA_CONTEXT_LENGTH": str(CONTEXT)}
        server = servers.ollama(models, HOME=str(home), OLLAMA_NEW_ENGINE="1", **variables)
    else:
        server = servers.llama_router(models, "-c", str(CONTEXT), LLAMA_SERVER_SLOTS_DEBUG="1")
    with server as url:
        yield Showing(name, url, home / "server.log")
