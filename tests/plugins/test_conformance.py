"""The kit passes every built-in adapter, and names the fault of each broken one."""

import re

import pytest
from msgspec import structs

from matrix import BadInput, assert_conforms, registry
from matrix.clients.install import forbid_downloads

BUILT_IN = [
    name
    for name, client in registry.clients.items()
    if not client.untested and not any(field.required for field in structs.fields(client))
]
STDIN = "stdin=scene.task.prompt"
LOOP = 'while chat[-1]["role"] != "assistant":'
END = '"content": result})\n'
LOOK_UP = "import socket; socket.getaddrinfo('updates.invalid', 443)"
ERRORS = r'{"exit_code": r"\[exit code [^0]\d*\]\Z"}'

# What is changed in a new adapter, the parts that must then fail, and what must be said.
FAULTS = {
    "wrong_route": ('url}/v1"', 'url}/v2"', ["gateway"], "never called the gateway.*404"),
    "wrong_model": ("scene.model()", '"gpt"', ["gateway"], "not 'gpt'"),
    "no_tools": (', "tools": tools', "", ["gateway"], "needs_tools = False"),
    "quotes": (STDIN, "stdin=repr(scene.task.prompt)", ["prompt"], "prompt altered"),
    "option": (
        "sys.stdin.read()}]",
        "sys.stdin.read()}]\nassert chat[0]['content'][0] != '-', 'unknown option'",
        ["prompt"],
        "starts on a plain prompt.*unknown option",
    ),
    "wrong_tool": (
        'Shell("shell"',
        'Shell("bash"',
        ["tools"],
        "offers shell; `shell` names 'bash'",
    ),
    "blind": (ERRORS, '{"exit_code": "Error"}', ["tools"], "not recognised: a command that fails"),
    "jumpy": (ERRORS, '{"exit_code": "exit"}', ["tools"], "not recognised: a command that works"),
    "as_user": ('"role": "tool"', '"role": "user"', ["tools", "tools"], "got no result"),
    "elsewhere": (
        "output(command)",
        'output("cd; " + command)',
        ["tools"],
        "outside the workspace",
    ),
    "one_shot": (LOOP, "for _ in [1]:", ["tools", "ending"], "left before"),
    "endless": (LOOP, "while True:", ["ending"], "does not stop"),
    "online": (LOOP, f"{LOOK_UP}\n{LOOP}", ["gateway", "network"], "needs the network"),
    "crashes": (STDIN, "stdin=scene.promt", ["launch"], "AttributeError"),
}


def failures(output):
    return re.findall(r"^  FAIL +(\w+)", output, re.MULTILINE)


@pytest.fixture
def broken(user):
    def change(old, new):
        user("new", "client", "mine")
        file = user.folder / "plugins/client_mine.py"
        assert file.read_text().count(old) == 1
        file.write_text(file.read_text().replace(old, new))

    return change


@pytest.mark.real
@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_adapter_conforms(name):
    try:
        with forbid_downloads():
            registry.clients[name]().install()
    except BadInput as error:
        pytest.skip(f"{error}: run `python -m tests.prepare`")
    assert_conforms(name)


def test_a_pattern_that_is_no_regular_expression_is_named(user, broken):
    broken(ERRORS, '{"exit_code": "("}')
    assert "unterminated subpattern" in user("doctor", "client=mine", expect=2).stderr


def test_command_is_tried_with_the_users_program(user):
    user("new", "client", "mine")
    source = (user.folder / "plugins/client_mine.py").read_text()
    user.write("agent.py", source.split('"""')[1].replace("\\\\", "\\"))
    argv = "client.argv=[python3,./agent.py,'{url}/v1','{model}']"
    assert "recognises a command that works" in user("doctor", "client=command", argv).stdout
    assert "argv" in user("doctor", "client=command", expect=2).stderr


def test_an_untested_adapter_is_tried_on_an_own_build(user):
    user.write("stub", "#!/bin/sh\necho not the real one\n").chmod(0o755)
    said = user("doctor", "client=polyglot", "client.path=stub", expect=1).stdout
    assert "untested" in said and "not the real one" in said
    assert failures(said) == ["gateway"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_put_down_to_its_part(user, broken, fault):
    old, new, parts, words = FAULTS[fault]
    broken(old, new)
    said = user("doctor", "client=mine", expect=1).stdout
    assert failures(said) == parts, said
    assert re.search(words, said, re.DOTALL), said
    assert [path.name for path in user.folder.iterdir()] == ["plugins"]


def test_a_client_that_hangs_is_ended(user, broken):
    broken(END, f"{END}import time; time.sleep(600)\n")
    said = user("doctor", "client=mine", "limits.wall_s=4", expect=1).stdout
    assert failures(said) == ["ending"] and "hangs after the last reply" in said


def test_a_try_at_the_network_that_does_no_harm_is_a_note(user, broken):
    broken(LOOP, f'subprocess.run([sys.executable, "-c", "{LOOK_UP}"])\n{LOOP}')
    assert "tries the network, but goes on" in user("doctor", "client=mine").stdout


def test_pytest_gets_the_diagnosis_and_other_clients_their_turn(user, shell, broken):
    broken(STDIN, "stdin=scene.task.prompt.upper()")
    assert "prompt altered" in shell("pytest -q plugins", expect=1)
    mine, loop, verdict = user("doctor", "client=mine,loop", expect=1).stdout.split("\n\n")
    assert (failures(mine), failures(loop), verdict) == (["prompt"], [], "1 problem to mend.\n")
