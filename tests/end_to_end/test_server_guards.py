"""The guards, provoked on the real servers through the command line."""

import pytest

from tests import puppet, servers, tiny

pytestmark = pytest.mark.real


def shell(command):
    return {"tool_calls": [{"name": "shell", "arguments": {"command": command}}]}


WORKER = [shell("echo done > done.txt"), "All done."]
UNKNOWN_TOOL = (
    '<tool_call>\n{"name": "unheard_of", "arguments": {"path": "/etc/hosts"}}\n</tool_call>'
)
MODELS = {
    "worker": WORKER,
    "twin": WORKER,
    "plain": {"replies": ["Hello."], "plain": True},
    "short": {"replies": WORKER, "context": 2048},
    "glutton": {"replies": [shell("seq 10000 11000"), *WORKER], "context": 2048},
    "garbler": [UNKNOWN_TOOL],
    "looper": [{"text": "and on it goes, without ever ending, ", "loop": True}],
}
OLLAMAS_OWN = {
    "stutterer": [{"text": "the same token", "loop": True}],
    "coder": {
        "replies": ["<tool_call>\nno function</tool_call>"],
        "modelfile": "PARSER qwen3-coder",
    },
}


@pytest.fixture(scope="module")
def ollama():
    with servers.ollama(MODELS | OLLAMAS_OWN, OLLAMA_NEW_ENGINE="1") as url:
        yield url


@pytest.fixture(scope="module")
def llama_server():
    with servers.llama_router(MODELS, "--samplers", "top_k;temperature") as url:
        yield url


@pytest.fixture(params=["ollama", "llama_server"])
def sweep(request, user):
    """Run a sweep, check that the server is left as found, and return the cells by model."""
    url = request.getfixturevalue(request.param)

    def state():
        if request.param == "ollama":
            lists = (servers.ask(f"{url}/api/{route}").json() for route in ("tags", "ps"))
            return [{one["name"] for one in listed["models"]} for listed in lists]
        return [one["status"]["value"] for one in servers.ask(f"{url}/models").json()["data"]]

    def run(*overrides, expect=0, **task):
        before = state()
        backend = [f"backend={request.param}", f"backend.url={url}"]
        done = user(
            "run", *backend, "client=loop", tiny.task(user, **task), *overrides, expect=expect
        )
        assert state() == before
        run.said = done.stderr
        return {} if expect == 2 else {one["model"]: one for one in user.sql("FROM cells")}

    return run


def verdicts(cells):
    return {model: (cell["status"], cell["cause"]) for model, cell in cells.items()}


def test_a_model_that_cannot_do_the_task_is_not_scored(sweep):
    assert verdicts(sweep("model=worker,twin,plain,short", expect=1)) == {
        "worker": ("passed", None),
        "twin": ("passed", None),
        "plain": ("disqualified", "no_tools"),
        "short": ("disqualified", "small_context"),
    }
    assert "twin and worker have the same digest" in sweep.said


def test_an_opening_prompt_that_does_not_fit_disqualifies(sweep):
    cells = sweep("model=short", "min_context=1024", prompt="the " * 3000, expect=1)
    assert verdicts(cells) == {"short": ("disqualified", "small_context")}
    assert "opening prompt" in sweep.said


def test_an_ignored_setting_disqualifies(sweep):
    cells = sweep("model=worker", "decoding.repeat_penalty=1.3", expect=1)
    assert verdicts(cells) == {"worker": ("disqualified", "decoding_ignored")}
    assert "decoding.repeat_penalty=null" in sweep.said


def test_a_wrong_name_is_refused_before_anything_is_written(sweep, user):
    sweep("model=worker,wroker", expect=2)
    assert "did you mean 'worker'" in sweep.said
    assert not (user.folder / "results").exists()


def test_what_the_model_caused_is_its_failure_and_is_not_retried(sweep):
    cells = sweep("model=glutton,garbler,looper", "min_context=1024", "decoding=greedy")
    assert verdicts(cells) == {
        "glutton": ("failed", "context_overflow"),
        "garbler": ("failed", "malformed_call"),
        "looper": ("failed", "looped"),
    }
    assert cells["garbler"]["malformed_calls"] == 1
    assert {cell["attempts"] for cell in cells.values()} == {1}


@pytest.mark.parametrize("sweep", ["ollama"], indirect=True)
def test_ollamas_abort_and_its_bare_500_are_the_models_too(sweep, user):
    assert verdicts(sweep("model=stutterer,coder", "repeats=2")) == {
        "stutterer": ("failed", "looped"),
        "coder": ("failed", "malformed_call"),
    }
    assert user.sql("SELECT DISTINCT status, attempts FROM cells") == [
        {"status": "failed", "attempts": 1}
    ]


def test_ollama_is_found_at_ollama_host_past_any_proxy(user, ollama):
    nowhere = f"http://127.0.0.1:{servers.free_port()}"
    env = {"OLLAMA_HOST": ollama.replace("http://127.0.0.1", "0.0.0.0"), "no_proxy": ""}
    env |= dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY"], nowhere)
    user("run", "model=glob(work*)", "client=loop", tiny.task(user), env=env)
    assert user.sql("SELECT model, status FROM cells") == [
        {"model": "worker:latest", "status": "passed"}
    ]


def test_a_single_server_is_held_to_its_name_and_its_slots(user):
    with servers.llama_server(WORKER, "-np", "4") as url:
        words = ["run", "backend=llama_server", f"backend.url={url}/v1/", "client=loop"]
        wrong = user(*words, tiny.task(user), "model=puppet,other", expect=2)
        assert "unknown model 'other'" in wrong.stderr
        assert "8192" in user(*words, tiny.task(user), "model=puppet", expect=1).stderr.replace(
            ",", ""
        )
    assert user.sql("SELECT cause FROM cells") == [{"cause": "small_context"}]


def test_flags_of_a_server_that_we_start_can_be_swept(user):
    puppet.build(WORKER, user.folder / "mes modèles/worker.gguf")
    server = ["backend=llama_server", f"backend.binary={servers.program('llama-server')}"]
    flags = "backend.args='-t 1 -ctk f16','-t 1 -ctk f32'"
    user("run", *server, flags, "model=mes modèles/worker.gguf", "client=loop", tiny.task(user))
    assert user.sql("SELECT count(DISTINCT arm) AS arms FROM cells WHERE passed") == [{"arms": 2}]
    evidence = [path.read_text() for path in user.folder.glob("results/*/cells/*/cell.json")]
    assert sorted('"f32"' in text for text in evidence) == [False, True]
