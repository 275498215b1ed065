"""Reading Harbor's files and Dockerfiles. What needs an image is in tests/images."""

import sys
import warnings
from importlib import import_module
from types import ModuleType

import pytest
from matrix.plugins.tasks.harbor import task_toml
from matrix.plugins.tasks.harbor.reward import fetch_failure, grade_reward

from matrix import BadInput
from matrix.util.images.source import base_names, full_name
from tests.export import harbor


def read(folder, text):
    (folder / "task.toml").write_text(text)
    return task_toml.read_task_toml(folder)


@pytest.mark.parametrize(
    "text",
    [
        "",
        'version = "1.0"\n[environment]\nmemory = "1.5G"\nstorage = "900m"\nallow_internet = false',
        '[environment]\nnetwork_mode = "public"\nallow_internet = false\nmemory_mb = 77',
        '[environment]\nnetwork_mode = "no-network"\n[verifier]\nnetwork_mode = "public"\nuser = 5',
        '[agent]\ntimeout_sec = 90\nuser = "ada"\n[verifier]\ntimeout_sec = 7.5\nunknown = 1',
        '[environment]\nnetwork_mode = "allowlist"\nallowed_hosts = [" A.example.", "*.b.test"]\n'
        '[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["192.0.2.0/24", "2001:db8::1"]',
        '[environment]\nallow_internet = false\n[agent]\nnetwork_mode = "allowlist"',
        '[environment.healthcheck]\ncommand = "true"',
    ],
)
def test_task_toml_is_read_as_harbor_reads_it(tmp_path, monkeypatch, text):
    monkeypatch.setitem(sys.modules, "toml", ModuleType("toml"))  # it only writes with that
    harbor.trajectory_model()  # makes the package importable
    with warnings.catch_warnings(action="ignore"):
        theirs = import_module("harbor.models.task.config").TaskConfig.model_validate_toml(text)
    ours, environment = read(tmp_path, text), theirs.environment
    limits, phases = ours.limits(2), (theirs.agent, theirs.verifier)
    start = environment.resolve_baseline()
    policies = [start, *(phase.explicit_phase_policy() or start for phase in phases)]
    assert [(network.mode, [*network.hosts]) for network in ours.networks] == [
        (policy.network_mode.replace("no-network", "none"), policy.allowed_hosts)
        for policy in policies
    ]
    assert (ours.agent.user, ours.verifier.user) == (theirs.agent.user, theirs.verifier.user)
    assert limits["wall_s"] == 2 * (theirs.agent.timeout_sec or 1200)
    assert limits["oracle_s"] == theirs.verifier.timeout_sec
    assert limits.get("memory_mb") == environment.memory_mb
    assert limits.get("disk_mb") == environment.storage_mb
    assert ours.environment.build_timeout_sec == environment.build_timeout_sec
    for key, value in dict(environment.healthcheck or {}).items():
        assert getattr(ours.environment.healthcheck, key) == value


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('[[steps]]\nname = "a"', "steps"),
        ('[environment]\nos = "windows"', "Windows"),
        ("[verifier.environment]", "a separate verifier"),
        ('[[environment.mcp_servers]]\nname = "a"', "MCP servers"),
    ],
)
def test_what_is_not_built_is_refused_by_name(tmp_path, text, name):
    with pytest.raises(BadInput, match=f"it needs {name}, "):
        task_toml.check_supported(read(tmp_path, text), tmp_path)


@pytest.mark.parametrize(
    "lines", ['allowed_hosts = ["a"]', 'network_mode = "allowlist"\nallowed_hosts = ["http://a/"]']
)
def test_bad_allowed_hosts_are_refused(tmp_path, lines):
    with pytest.raises(BadInput, match="allowed_hosts"):
        _ = read(tmp_path, f"[verifier]\n{lines}").networks


@pytest.mark.parametrize(
    ("line", "is_failure"),
    [
        ("W: Failed to fetch http://mirror.example/InRelease  Connection failed", True),
        ("curl: (35) Recv failure: Connection reset by peer", True),
        ("error: Failed to fetch: `https://index.example/simple/pytest/`", True),
        ("/tests/test.sh: line 19: uvx: command not found", True),
        ("curl: (7) Failed to connect to localhost port 8080", False),
        ("FAILED test_outputs.py::test_fetch - AssertionError", False),
    ],
)
def test_a_failed_download_is_told_from_a_failed_test(line, is_failure):
    assert bool(fetch_failure(f"first\n{line}\nlast\n")) == is_failure


def test_the_hosts_variables_stay_outside():
    with pytest.raises(BadInput, match="needs your variable HOME"):
        task_toml.variables({"KEY": "${HOME}"})


def test_the_canary_is_not_shown(tmp_path):
    (tmp_path / "instruction.md").write_text("# CANARY 1\n<!-- canary -->\n\nFeed the canary.\n")
    assert task_toml.read_instruction(tmp_path) == "Feed the canary.\n"


@pytest.mark.parametrize(
    ("json_text", "plain_text", "score"),
    [
        (None, "1\n", 1),
        (None, "0.5", 0.5),
        ('{"reward": 0, "speed": 1}', "1", 0),
        ('{"accuracy": 1}', None, 1),
        *((None, text, None) for text in (None, "", "nan", "yes")),
        *((text, "1", None) for text in ("", "{}", '{"a": 1, "b": 1}', '{"reward": "1"}', "1e309")),
    ],
)
def test_a_reward_that_cannot_be_read_is_not_zero(json_text, plain_text, score):
    grade = grade_reward(json_text, plain_text)
    assert (grade.passed, grade.score, bool(grade.error)) == (score == 1, score, score is None)


def test_a_dockerfiles_bases_leave_out_its_stages():
    text = (
        "ARG V=3\nFROM --platform=x a:${V} AS One\nfrom one\nCOPY --from=0 a b\nCOPY --from=b/c a b"
    )
    names = [full_name(name) for name in base_names(text)]
    assert names == ["docker.io/library/a:3", "docker.io/b/c"]


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("user\N{NO-BREAK SPACE}= 1", "Column 5 has a no-break space"),
        ("user = 1\N{NO-BREAK SPACE}", "Column 9 has a no-break space"),
        ("user = \N{LEFT DOUBLE QUOTATION MARK}a", "Column 8 has a left double quotation mark"),
    ],
)
def test_a_character_that_looks_plain_is_named(tmp_path, line, hint):
    with pytest.raises(BadInput, match=f"line 2, .*{hint}"):
        read(tmp_path, f"[agent]\r\n{line}\r\n")
    assert read(tmp_path, '\N{BOM}[agent]\nuser = "a\N{NO-BREAK SPACE}b"').agent.user == "a\xa0b"
