"""A real, unscripted model answers a prompt task on both servers."""

import pytest

from tests import servers

pytestmark = pytest.mark.real


def test_smollm2_answers_through_direct(user, tmp_path_factory):
    user.write("battery/capital/task.yaml", "kind: prompt\n")
    user.write("battery/capital/prompt.md", "What is the capital of France?")
    user.write("battery/capital/oracle/run.sh", 'grep -q Paris "$REPLY_FILE"\n')
    user.write("battery/capital/solution/run.sh", "echo Paris\n")
    home = tmp_path_factory.mktemp("home")
    # Ollama converts the weights to GGUF, and llama-server loads its file.
    with servers.ollama({"smol": servers.smol()}, HOME=str(home)) as ollama:
        weights = max(home.glob(".ollama/models/blobs/*"), key=lambda blob: blob.stat().st_size)
        with servers.llama_server(weights, "-c", "8192", "--alias", "smol") as llama:
            for backend, url in [("ollama", ollama), ("llama_server", llama)]:
                server = [f"backend={backend}", f"backend.url={url}", "model=smol"]
                user(
                    "run",
                    *server,
                    "client=direct",
                    "task=capital",
                    "limits.output_tokens=16",
                    "decoding.top_k=1",
                )
    cells = user.sql("SELECT backend, status FROM cells ORDER BY backend")
    assert [tuple(cell.values()) for cell in cells] == [
        ("llama_server", "passed"),
        ("ollama", "passed"),
    ]
