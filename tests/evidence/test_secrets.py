"""A secret reaches its program, and is stored and shown nowhere."""

import asyncio
import base64
import json
import os
import random
import re
import shutil
import zipfile
from itertools import pairwise
from urllib.parse import quote, quote_plus

import pytest
from matrix.plugins.backends.chat_completions import with_extra
from matrix.plugins.sandboxes.process import _masked

from matrix.evidence.secrets import clean_setup
from matrix.evidence.sweep import Sweep
from matrix.plan.plan import make_plan
from matrix.types.setup import ClientSetup, KeptFile, McpServer
from matrix.util import credentials
from tests import tiny
from tests.released.test_format_1 import FIXTURE

SECRET = "dummy-9f3k-Q7x2"
# It prints the secret, sends it to the model and writes it to a file. It passes if it has it.
AGENT = """
import hashlib, json, os, urllib.request
secret = os.environ.get("SOME_API_KEY") or os.environ["PLAIN"]
print("mine is", secret)
body = {"model": os.environ["MATRIX_MODEL"], "messages": [{"role": "user", "content": secret}]}
url = os.environ["MATRIX_URL"] + "/v1/chat/completions"
urllib.request.urlopen(url, json.dumps(body).encode()).read()
open("done.txt", "w").write(secret * (secret[::-1] == "2x7Q-k3f9-ymmud"))
"""
KILLER = """
import os
from matrix.plugins.tasks.folder import verdict

async def blame(trial, run):
    os.kill(os.getpid(), 9)

verdict.blame = blame
"""
PRIVATE_TASKS = """
from matrix import hookimpl
from matrix.plugins.tasks.battery import Battery

class Private(Battery):
    name = "private"
    login: str = ""
    api_key: str = ""
    url: str = ""
    mirror: str = ""

    def tasks(self):
        given = filter(None, (self.api_key, self.url, self.mirror))
        is_known = all("2x7Q-k3f9-ymmud" in value[::-1] for value in (self.login, *given))
        return super().tasks() if is_known else []

@hookimpl
def register_tasks():
    return [Private]
"""
PRIVATE_SUITE = f"""
name: private
ids: [touch]
login: ${{oc.env:GIVEN}}
api_key: typed-{SECRET}
url: https://me:{SECRET}@tasks.example/set
mirror: https://token-{SECRET}@mirror.example/set
"""
RUN = ("run", "backend=sim", "model=greeter", "client=command", "client.argv=[python3,./agent.py]")


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(credentials, "_values", {})
    monkeypatch.setattr(credentials, "_masks", {})


def assert_absent(*contents):
    spellings = [SECRET.encode(), base64.b64encode(SECRET.encode())]
    assert not [content[:200] for content in contents if any(s in content for s in spellings)]


def outputs(user):
    """Return all that the commands show and export of the latest sweep."""
    cell = user.sql("SELECT cell FROM cells WHERE sweep = latest() AND passed")[0]["cell"]
    commands = [("show", cell, "--full", "--verbose"), ("report",), ("report", "--html")]
    commands += [
        ("export", "--format", format, "-o", f"out/{format}") for format in ("csv", "atif")
    ]
    commands += [("export", "-o", "out/s.zip")]
    shown = [(done.stdout + done.stderr).encode() for done in (user(*words) for words in commands)]
    zipfile.ZipFile(user.folder / "out/s.zip").extractall(user.folder / "out/zip")
    return [*shown, *contents(user.folder / "out")]


def contents(folder):
    return [file.read_bytes() for file in folder.rglob("*") if file.is_file()]


@pytest.mark.parametrize(
    "override", [f"client.env.SOME_API_KEY={SECRET}", "client.env.PLAIN=${oc.env:GIVEN}"]
)
def test_a_secret_reaches_the_client_and_is_stored_nowhere(user, override):
    user.write("agent.py", AGENT)
    done = user(*RUN, override, tiny.task(user), "sweep=s", "--verbose", env={"GIVEN": SECRET})
    assert user.sql("SELECT status FROM cells") == [{"status": "passed"}]
    [log] = user.folder.glob("results/s/cells/*/client.log")
    assert "mine is <secret:" in log.read_text()
    assert_absent(done.stdout.encode(), done.stderr.encode(), *contents(user.folder / "results"))

    shutil.rmtree(log.parent)
    refusal = user("resume", expect=2).stderr
    assert f"{override.partition('=')[0]} needs the variable" in refusal
    variable = refusal.partition("the variable ")[2].partition(",")[0]
    if variable == "GIVEN":
        assert "another value" in user("resume", env={variable: "other"}, expect=2).stderr
    user("resume", env={variable: SECRET})
    assert_absent(*outputs(user), *contents(user.folder / "results"))


def test_masked_work_is_never_graded_again_as_a_failure(user):
    user.write("agent.py", AGENT)
    task = tiny.task(user)
    user.write("battery/touch/solution/done.txt", SECRET)
    user.write("battery/touch/oracle/run.sh", f"grep -q {SECRET} done.txt\n")
    user(*RUN, f"client.env.SOME_API_KEY={SECRET}", task)
    done = user("rescore", "--oracles", expect=1)
    assert "a secret is masked in the stored work" in done.stdout + done.stderr
    assert user.sql("SELECT status FROM cells") == [{"status": "passed"}]


def test_a_kill_during_grading_leaves_no_secret(user):
    user.write("agent.py", AGENT)
    task = tiny.task(user)
    # The agent's work fails, and the run is killed once the oracle's log has been written.
    user.write("battery/touch/oracle/run.sh", "cat done.txt && grep -q done done.txt\n")
    user.write("plugins/killer.py", KILLER)
    user(*RUN, f"client.env.SOME_API_KEY={SECRET}", task, "sweep=s", expect=-9)
    [attempt] = user.folder.glob("results/s/running/*")
    for name in ("changes.diff", "oracle.log"):
        assert "<secret:" in (attempt / name).read_text()
    assert_absent(*contents(user.folder / "results"))


@pytest.mark.parametrize("value", [SECRET, "${oc.env:GIVEN}"])
def test_a_secret_in_a_requests_further_fields_is_sent_and_not_planned(monkeypatch, value):
    monkeypatch.setenv("GIVEN", SECRET)
    monkeypatch.setenv("PENALTY", "1.5")
    field = "api_key" if value == SECRET else "user"
    extra = [f"decoding.extra.{field}={value}", "decoding.extra.presence_penalty=${oc.env:PENALTY}"]
    overrides = [*RUN[1:4], "client.argv=[sh]", "task=fix_bug", *extra]
    [arm] = asyncio.run(make_plan(overrides)).arms
    assert SECRET not in repr(arm)
    assert with_extra({}, arm.settings.decoding.extra) == {field: SECRET, "presence_penalty": 1.5}


def test_a_task_source_gets_its_secret_and_asks_for_it_again(user):
    user.write("plugins/private.py", PRIVATE_TASKS)
    tiny.task(user)
    source = ("task=private", "task.ids=touch", "task.login=${oc.env:GIVEN}")
    user("run", "backend=sim", "model=solver", "client=loop", *source, env={"GIVEN": SECRET})
    assert_absent(*contents(user.folder / "results"))
    assert "task.login needs the variable GIVEN" in user("resume", expect=2).stderr
    user("resume", env={"GIVEN": SECRET})


def test_the_secrets_in_a_suites_file_reach_its_source_and_are_stored_nowhere(user):
    user.write("plugins/private.py", PRIVATE_TASKS)
    user.write("conf/task/mine.yaml", PRIVATE_SUITE)
    tiny.task(user)
    user("run", "backend=sim", "model=solver", "client=loop", "task=mine", env={"GIVEN": SECRET})
    assert_absent(*contents(user.folder / "results"))


def test_a_models_name_or_a_switch_from_a_variable_is_no_secret(monkeypatch):
    monkeypatch.setenv("MODEL", "solver:large")
    monkeypatch.setenv("SWITCH", "false")
    client = ["client=command", "client.argv=[sh]", "client.env.M=${oc.env:MODEL}"]
    overrides = ["backend=sim", "model=${oc.env:MODEL}", *client, "client.env.S=${oc.env:SWITCH}"]
    [arm] = asyncio.run(make_plan([*overrides, "task=fix_bug"])).arms
    assert arm.settings.client["env"] == {"M": "solver:large", "S": "false"}
    assert credentials.mask("I am solver:large.") == "I am solver:large."


def test_results_that_hold_a_secret_are_shown_and_exported_without_it(user):
    shutil.copytree(FIXTURE / "results/files", user.folder / "results/files")
    for file in user.folder.glob("results/files/**/*.*"):
        if file.name in ("manifest.json", "cell.json"):
            env = f'"client":{{"env":{{"SOME_API_KEY":"{SECRET}"}},'
            text = file.read_text().replace('"client":{', env)
            file.write_text(text.replace("matrix run", f"matrix run client.env.API_KEY={SECRET}"))
        elif file.name in ("journal.jsonl", "oracle.log", "changes.diff"):
            file.write_text(file.read_text().replace("done.txt", SECRET))
        elif file.name == "changes.jsonl":
            content = base64.b64encode(SECRET.encode()).decode()
            change = {"path": "done.txt", "kind": "file", "content": content}
            file.write_text(json.dumps(change, separators=(",", ":")) + "\n")
    assert sum(SECRET.encode() in content for content in contents(user.folder)) > 8
    assert_absent(*outputs(user), (user.folder / "results/matrix.duckdb").read_bytes())
    assert "nothing new" in user("import", "out/s.zip").stdout


def test_a_variable_in_old_results_stays_masked_once_their_plan_is_saved_again(user):
    sweep = Sweep(shutil.copytree(FIXTURE / "results/files", user.folder / "results/files"))
    for file in (sweep.folder / "manifest.json", *sweep.folder.glob("cells/*/cell.json")):
        text = file.read_text().replace('"client":{', f'"client":{{"env":{{"A":"{SECRET}"}},')
        file.write_text(text.replace('"chosen":{', '"chosen":{"client.env.A":"${oc.env:GIVEN}",'))
    sweep.save(sweep.manifest())
    assert_absent((sweep.folder / "manifest.json").read_bytes())
    user("export", "-o", "s.zip")
    zipfile.ZipFile(user.folder / "s.zip").extractall(user.folder / "out")
    assert any(user.folder.glob("out/**/cell.json"))
    assert_absent(*contents(user.folder / "out"))


@pytest.mark.parametrize(
    ("override", "released_id"),
    [
        (f"client.env.SOME_API_KEY={SECRET}", "ff2a6b02386a"),
        ("client.env.PLAIN=a-${oc.env:GIVEN}", "f69b63a31fd3"),
    ],
)
def test_an_arm_with_a_secret_keeps_its_released_id(monkeypatch, override, released_id):
    monkeypatch.setenv("GIVEN", SECRET)
    overrides = [*RUN[1:4], "client.argv=[sh]", "task=fix_bug", override]
    [arm] = asyncio.run(make_plan(overrides)).arms
    assert arm.id == released_id
    assert SECRET not in repr(arm)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("client.env", {"GITHUB_TOKEN": SECRET, "PGPASSWORD": SECRET, "OPENAI_API_KEY_2": SECRET}),
        ("client.settings", {"provider": {"apiKey": SECRET}, "secret": [SECRET]}),
        ("client.settings", f'{{"apiKey": "{SECRET}"}}'),
        ("client.args", ["--api-key", SECRET, f"--token={SECRET}", f"-v --api-key {SECRET}"]),
        ("client.argv", ["env", f"HF_TOKEN={SECRET}", "agent"]),
        ("client.mcp", {"a": {"headers": {"Authorization": f"Bearer {SECRET}"}}}),
        ("client.mcp", {"a": {"url": f"https://me:{SECRET}@host/?token={SECRET}"}}),
        ("client.env.DATABASE_URL", f"postgres://me:{SECRET}@host/db"),
    ],
)
def test_a_secret_is_found_in_any_setting(key, value):
    hidden = credentials.hide_all(value, key)
    assert SECRET not in str(hidden)
    assert credentials.hide_all(hidden, key) == hidden
    assert credentials.reveal(hidden) == value
    assert SECRET not in credentials.mask(f"it is {SECRET}.")


def test_the_files_of_a_clients_setup_are_stored_without_their_secrets(monkeypatch):
    monkeypatch.setenv("GIVEN", "from-a-variable")
    written = {"client": {"settings": {"mode": "${oc.env:GIVEN}"}}}
    resolved = {"client": {"settings": {"mode": "from-a-variable"}}}
    setup = ClientSetup(
        settings=resolved["client"]["settings"],
        mcp={"a": McpServer("server", ["--token", SECRET], {"API_KEY": SECRET})},
        files={".env": KeptFile(f"HOME_AGAIN=${{HOME}}\nMY_TOKEN={SECRET}\n")},
    )
    hidden = clean_setup(setup, credentials.hide_variables(resolved, written)["client"])
    assert SECRET not in repr(hidden) and "from-a-variable" not in repr(hidden)
    assert credentials.reveal(hidden) == setup


def test_other_settings_are_left_alone():
    config = {
        "limits": {"output_tokens": "100"},
        "backend": {"api_key_env": "MY_KEY", "url": "http://host:8080/v1"},
        "client": {"env": {"MONKEY": "banana-split", "PATH": "/bin", "USE_TOKEN": "true"}},
        "env": {"TOKENIZERS_PARALLELISM": "disabled", "MAX_TOKENS": "100000000"},
        "args": ["--no-api-key", "--non-interactive", "--max-tokens", "unlimited"],
        "decoding": {"extra": {"eos_token": "<|im_end|>", "bos_token": "<s>"}},
        "prompt": "Find the key somewhere, and pass everything.",
    }
    assert credentials.hide_all(config) == config


@pytest.mark.parametrize(
    "word", ["client.env.A_KEY=ab", "client.env={A_KEY:ab,B:c}", "x=[--key,ab]"]
)
def test_a_command_keeps_not_even_a_short_secret(word):
    credentials.conceal("ab")
    assert "ab" not in credentials.scrub_command(f"matrix run '{word}'")


ENCODINGS = {
    "plain": bytes.decode,
    "base64": lambda data: base64.b64encode(data).decode(),
    "base64 of a line": lambda data: base64.b64encode(data + b"\n").decode(),
    "hex": bytes.hex,
    "spaced hex": lambda data: data.hex(" ").upper(),
    "URL": quote,
    "form": quote_plus,
    "JSON": lambda data: json.dumps(f"\n{data.decode()}"),
}


@pytest.mark.parametrize("secret", ["hunter2", "p@ss", "abcd", SECRET, "a/b c+d?e>>>f~"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_secret_is_masked_in_each_encoding(secret, encoding):
    placeholder, printed = credentials.conceal(secret), ENCODINGS[encoding](secret.encode())
    masked = credentials.mask(f"it is {printed} here")
    assert placeholder in masked and len(masked.replace(placeholder, "")) <= len("it is  here") + 6
    assert credentials.mask(masked) == masked


def test_a_secret_is_masked_anywhere_in_a_long_encoded_text():
    rng, placeholder = random.Random(16), credentials.conceal(SECRET)
    for _ in range(200):
        data = rng.randbytes(rng.randint(0, 120)) + SECRET.encode() + rng.randbytes(9)
        for text in (base64.encodebytes(data), base64.urlsafe_b64encode(data), data.hex().encode()):
            assert credentials.mask(text.decode()).count(placeholder) == 1


@pytest.mark.parametrize("key", ["x", "EMPTY", "ollama", "password", "sk-no-key-required"])
def test_a_dummy_key_is_masked_only_after_a_keys_name(key):
    placeholder, prose = credentials.conceal(key), f"Say {key}, or set it = '{key}'."
    assert credentials.mask(prose) == prose
    assert credentials.mask(f"MY_API_KEY={key}\n") == f"MY_API_KEY={placeholder}\n"


@pytest.mark.parametrize("wrap", ["\n", "\r\n  ", "\\n"])
def test_a_secret_is_masked_across_a_wrapped_line(wrap):
    placeholder = credentials.conceal(SECRET)
    for at in range(1, len(SECRET)):
        assert credentials.mask(f"a {SECRET[:at]}{wrap}{SECRET[at:]}\n") == f"a {placeholder}\n"


def test_a_short_secret_is_not_masked_inside_a_word():
    credentials.conceal("hunt")
    credentials.conceal_variable("MODE", "fast", "client.env.MODE")
    assert credentials.mask("a fast hunter shunts") == "a fast hunter shunts"


@pytest.mark.parametrize(
    "config", [{"SORT_KEY": "name"}, ["--sort-key", "name"], "SORT_KEY=name", "${oc.env:GIVEN}"]
)
def test_a_setting_that_is_a_word_garbles_no_text_also_on_resume(config, monkeypatch):
    monkeypatch.setenv("GIVEN", "name")
    call, is_variable = '{"name": "read"}', "${" in config
    if is_variable:
        hidden = credentials.conceal_variable("GIVEN", "name", "client.env.SORT_KEY")
    else:
        hidden = credentials.hide_all(config, "client.env")
    assert "name" not in str(hidden) and credentials.mask(call) == call
    for name, value in credentials.variables(hidden).items():
        monkeypatch.setenv(name, value)
    credentials._values.clear()
    credentials._masks.clear()
    assert credentials.reveal(hidden) == ("name" if is_variable else config)
    assert credentials.mask(call) == call


@pytest.mark.parametrize("secret", ["hunter2", "481516"])
def test_a_short_password_is_stored_nowhere(user, secret):
    script = "echo $DB_PASSWORD; echo $DB_PASSWORD | base64; printf $DB_PASSWORD > done.txt"
    user.write("agent.py", f"import os\nos.system({script!r})")
    user(*RUN, f"client.env.DB_PASSWORD={secret}", tiny.task(user), "sweep=s", expect=None)
    log = next(user.folder.glob("results/s/cells/*/client.log"))
    assert log.read_text().count("<secret:") == 2
    for content in contents(user.folder / "results/s"):
        assert not re.search(rf"\b{secret}\b".encode(), content)
        assert base64.b64encode(secret.encode()) not in content


def test_a_secret_is_masked_however_the_output_is_split():
    async def read(pieces):
        stream = asyncio.StreamReader()
        stream.read = lambda _: asyncio.sleep(0, pieces.pop(0))
        return b"".join([chunk async for chunk in _masked(stream)])

    rng, placeholder = random.Random(0), credentials.conceal(SECRET)
    for _ in range(100):
        text = "".join(rng.choices([SECRET, SECRET[:7], "d", "\n"], k=6))
        cuts = [0, *sorted(rng.sample(range(1, len(text)), 4)), len(text)]
        pieces = [text[start:end].encode() for start, end in pairwise(cuts)]
        assert asyncio.run(read([*pieces, b""])).decode() == text.replace(SECRET, placeholder)


def test_a_urls_password_is_in_the_environment_only_for_a_clusters_jobs():
    def is_inherited():
        return any(SECRET in value for value in os.environ.values())

    config = {"backend": {"url": credentials.hide(f"http://me:{SECRET}@host/v1")}}
    assert not is_inherited()
    with credentials.exported(config):
        assert is_inherited()
    assert not is_inherited()
    assert credentials.for_url("http://host") == ("me", SECRET)


@pytest.mark.parametrize(
    ("first", "then", "arms"),
    [
        ("SOME_API_KEY=old-9f3k", "SOME_API_KEY=new-2m8p", 1),
        ("SOME_API_KEY=${oc.env:GIVEN}", "SOME_API_KEY=${oc.env:GIVEN}", 1),
        ("SOME_API_KEY=old-9f3k", "SOME_API_KEY=old-9f3k,new-2m8p", 2),
        ("PLAIN=${oc.env:GIVEN}", "PLAIN=${oc.env:GIVEN}", 2),
        ("SORT_KEY=name", "SORT_KEY=date", 2),
    ],
)
def test_a_replaced_key_continues_its_arm_and_another_setting_does_not(user, first, then, arms):
    user.write("agent.py", AGENT.replace('os.environ["PLAIN"]', '"Hello."'))
    run = (*RUN, tiny.task(user), "sweep=s")
    user(*run, f"client.env.{first}", env={"GIVEN": "old-9f3k"}, expect=None)
    user(*run, f"client.env.{then}", "repeats=2", env={"GIVEN": "new-2m8p"}, expect=None)
    assert len(Sweep(user.folder / "results/s").manifest().arms) == arms
    if arms == 1:
        assert user.sql("SELECT cells, pending FROM arms") == [{"cells": 2, "pending": 0}]
