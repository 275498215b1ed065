"""`reuse=SWEEP`: what it takes, what it leaves, and that the copies stand alone."""

import json
import shutil

import pytest

from tests import servers, tiny
from tests.stopping.helpers import FEW, rows

NEW = (*FEW, "sweep=new", "model=solver,greeter", "reuse=s")
REUSED = "SELECT model, task FROM cells WHERE reused_from = 's' ORDER BY ALL"
MOVING_SERVER = """
import contextlib, json, os
from msgspec.structs import replace
from matrix import hookimpl
from matrix.plugins.backends.sim import Sim
class Moving(Sim):
    name = "moving"
    async def identify(self, model):
        return json.loads(os.environ.get("DIGEST", '"same"'))
    @contextlib.asynccontextmanager
    async def load(self, model, context):
        async with super().load(model, context) as loaded:
            loaded.facts = replace(loaded.facts, server_version=os.environ.get("VERSION"))
            yield loaded
@hookimpl
def register_backends():
    return [Moving]
"""
KEYED_SERVER = """
from matrix import hookimpl
from matrix.plugins.backends.sim import Sim
class Keyed(Sim):
    name = "keyed"
    api_key: str = ""
@hookimpl
def register_backends():
    return [Keyed]
"""


def test_identical_cells_are_copied_and_outlive_their_source(user):
    user(*FEW, "model=greeter")
    tiny.task(user, "tiny2", "Create done.txt, in other words.")
    done = user(*NEW, "protocol.subject=solver", "protocol.baseline=greeter")
    assert "1 cell not reused: the task has changed" in done.stderr
    assert "has 4 cells to run" in done.stderr

    shutil.rmtree(user.folder / "results/s")
    user("export", "--sweep", "new", "-o", "new.zip")
    shutil.rmtree(user.folder / "results")
    user("import", "new.zip")
    assert rows(user, REUSED) == [("greeter", "tiny0"), ("greeter", "tiny1")]
    assert rows(user, "SELECT cells, passes FROM arms") == [(3, 3), (3, 0)]
    report = user("report").stdout
    assert "Reused: 2 of 6 cells were copied from the sweep s" in report
    assert "pre-registered" not in report
    [(cell,), _] = rows(user, "SELECT cell FROM cells WHERE reused_from = 's'")
    assert "Create done.txt" in user("show", cell).stdout


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"DIGEST": json.dumps("other")}, "the model's digest was same, and is other"),
        ({"DIGEST": "null"}, "gives no digest"),
        ({"VERSION": "2"}, "version was unknown, and is 2"),
    ],
)
def test_nothing_is_taken_from_another_model_or_server(user, env, message):
    user.write("plugins/moving.py", MOVING_SERVER)
    one = ("backend=moving", "model=greeter", "task=tiny0")
    user(*FEW, *one)
    assert message in user(*NEW, *one, env=env).stderr
    assert rows(user, REUSED) == []


def test_the_earlier_sweeps_key_is_not_needed(user):
    user.write("plugins/keyed.py", KEYED_SERVER)
    one = ("backend=keyed", "model=greeter", "task=tiny0")
    user(*FEW, *one, "backend.api_key=${oc.env:OLD_KEY}", env={"OLD_KEY": "sk-old-123456789"})
    user(*NEW, *one, "backend.api_key=${oc.env:NEW_KEY}", env={"NEW_KEY": "sk-new-123456789"})
    assert rows(user, REUSED) == [("greeter", "tiny0")]
    compared = ("sweep=keys", "backend.api_key=sk-one-123456789,sk-two-123456789")
    assert "none of its arms" in user(*NEW, *one, *compared, expect=2).stderr


def test_a_reuse_that_could_take_nothing_is_refused(user):
    user(*FEW, "model=greeter", "task=tiny0")
    assert "none of its arms" in user(*NEW, "context=20000", expect=2).stderr
    assert "this very sweep" in user(*NEW, "sweep=s", expect=2).stderr
    assert "nope" in user(*NEW, "reuse=nope", expect=2).stderr
    assert not (user.folder / "results/new").exists()


@pytest.mark.real
@pytest.mark.parametrize("backend", ["ollama", "llama_server"])
def test_a_real_server_says_the_same_of_a_model_that_it_loads_again(user, backend):
    start = servers.ollama if backend == "ollama" else servers.llama_router
    with start({"old": ["Done."], "new": ["All done."]}) as url:
        common = (f"backend={backend}", f"backend.url={url}", "task=tiny0", "min_context=0")
        user(*FEW, *common, "model=old")
        user(*NEW, *common, "model=new,old")
    assert rows(user, REUSED) == [("old", "tiny0")]
