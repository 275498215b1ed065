"""What the gateway adds to a request, timed from inside a real cell's jail."""

import json
import subprocess
import sys
from pathlib import Path

from tests import tiny
from tests.bench.timing import MOCK, MOCK_PORT, fresh_user, mock_server, rivals_env, serving, show

SCRIPT = Path(__file__).with_name("round_trips.py")
DIALECTS = ("chat", "messages", "responses", "ollama")
PROXY_PORT = 4000


def straight(port, model):
    argv = [sys.executable, SCRIPT, f"http://127.0.0.1:{port}", model, "chat"]
    return json.loads(subprocess.check_output(argv))["chat"]


def through_matrix(model):
    with fresh_user() as user:
        tiny.task(user)
        user.write("battery/touch/workspace/round_trips.py", SCRIPT.read_text())
        argv = f"client.argv=[python3,round_trips.py,'{{url}}',{model},{','.join(DIALECTS)}]"
        command = ("client=command", argv, "limits.requests=9999")
        user("run", *MOCK, f"model={model}", "task=touch", *command)
        return json.loads(next(user.folder.glob("results/*/cells/*/client.log")).read_text())


def added_time():
    """milliseconds added to a 30 kB request, and to a stream of 500 chunks"""
    proxy = ["litellm", "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", PROXY_PORT]
    with mock_server(), serving(list(map(str, proxy)), PROXY_PORT, rivals_env()):
        for model in ("chunks-1", "chunks-500"):
            direct = straight(MOCK_PORT, model)
            rival = straight(PROXY_PORT, model) - direct
            show(f"{model}: the mock itself", f"{direct:7.2f} ms")
            show(f"{model}: LiteLLM adds, chat", f"{rival:7.2f} ms")
            for dialect, took in through_matrix(model).items():
                ratio = (took - direct) / rival
                show(
                    f"{model}: matrix adds, {dialect}",
                    f"{took - direct:7.2f} ms  ratio {ratio:.3f}",
                )
