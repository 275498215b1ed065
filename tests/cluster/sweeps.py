"""One sweep for every launcher, on a task and a plugin of the user's own."""

import json
import subprocess
from contextlib import contextmanager

from tests import faulty, tiny
from tests.sweep.test_durability import until

PLUGIN = """
import glob, os, time
from matrix import hookimpl
from matrix.plugins.backends.sim import Sim

class Mine(Sim):
    name = "mine"
    drifts: bool = False
    together: bool = False  # neither model starts before the other

    def load(self, model, context):
        open(f"{model}.loading", "w").close()
        while self.together and len(glob.glob("*.loading")) < 2:
            time.sleep(0.05)
        return super().load(model, context)

    async def identify(self, model):
        return f"process {os.getpid()}" if self.drifts else await super().identify(model)

@hookimpl
def register_backends():
    return [Mine]
"""
PRIVATE_TASKS = """
from matrix import hookimpl
from matrix.plugins.tasks.battery import Battery

class Private(Battery):
    name = "private"
    api_key: str = ""
    login: str = ""

    def tasks(self):
        assert (self.api_key + self.login)[::-1] == "3b8d-nigol-ymmud6c5e-sksat-ymmud"
        return super().tasks()

@hookimpl
def register_tasks():
    return [Private]
"""
CELLS = 24
KEY, PASSWORD = "sk-dummy-4f9a1c", "dummy-pass-77e2"
TASKS_KEY, TASKS_LOGIN = "dummy-tasks-e5c6", "dummy-login-d8b3"


def command(user):
    user.write("plugins/mine.py", PLUGIN)
    models = ("backend=mine", "model=flaky,flaky:b", "client=loop", "repeats=12")
    return ("run", *models, tiny.task(user))


SLOWLY = ("backend.reply_s=0.15", "sweep=s")


def verdicts(user, sweep):
    columns = "model, repeat, status, cause, score, attempts"
    return user.sql(f"SELECT {columns} FROM cells WHERE sweep = '{sweep}' ORDER BY ALL")


def assert_as_local(user):
    user(*command(user), "sweep=local")
    assert verdicts(user, "s") == (local := verdicts(user, "local"))
    assert {row["status"] for row in local} == {"passed", "failed"}


def finished(user):
    """Return each attempt that has reached the driver, with the machine that ran it."""
    records = user.folder.glob("results/s/cells/*/cell.json")
    return {file.parent.name: json.loads(file.read_text())["machine"] for file in records}


@contextmanager
def under_way(user, words, condition, **options):
    """Yield the running driver once the condition holds. Its stderr is in the file `stderr`."""
    with (user.folder / "stderr").open("w") as stderr:
        driver = user.start(*words, stderr=stderr, stdout=subprocess.DEVNULL, **options)
    try:
        until(lambda: condition() or driver.poll() is not None, 200)
        assert driver.poll() is None, (user.folder / "stderr").read_text()
        yield driver
    finally:
        driver.kill()
        driver.wait()


def assert_secrets_arrive_and_leave_no_trace(user, launcher, env, *folders):
    """The credentials of both arms and of the task source are known only to the driver."""
    with faulty.serving(faulty.says("No.")) as keyed, faulty.serving(faulty.says("No.")) as locked:
        login = locked.url.replace("://", f"://me:{PASSWORD}@")
        arms = (f"arms.a.backend.url={keyed.url}", "arms.a.backend.api_key_env=MY_KEY")
        arms += (f"arms.b.backend.url={login}",)
        tiny.task(user)
        (user.folder / "battery").rename(user.folder / "set")
        user.write("plugins/private.py", PRIVATE_TASKS)
        task = ("task=private", "task.ids=touch", "task.path=set", f"task.api_key={TASKS_KEY}")
        task += ("task.login=${oc.env:MY_LOGIN}",)
        run = ("run", "backend=openai", "model=m", "client=loop", *arms, *task, *launcher)
        done = user(*run, env=env | {"MY_KEY": KEY, "MY_LOGIN": TASKS_LOGIN})
    assert keyed.headers[-1]["Authorization"] == f"Bearer {KEY}"
    assert locked.headers[-1]["Authorization"].startswith("Basic ")
    files = [file for top in (user.folder, *folders) for file in top.rglob("*") if file.is_file()]
    for text in [(done.stdout + done.stderr).encode(), *(file.read_bytes() for file in files)]:
        for secret in (KEY, PASSWORD, TASKS_KEY, TASKS_LOGIN):
            assert secret.encode() not in text
