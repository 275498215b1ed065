"""Tasks in images, through the command line: in Harbor's format, and with `image:` in task.yaml."""

import json
import os

import pytest

pytestmark = pytest.mark.usefixtures("base")

OFFLINE = '[environment]\ndocker_image = "small:1"\nnetwork_mode = "no-network"\n'
REWARD = "&& echo 1 > /logs/verifier/reward.txt || echo 0 > /logs/verifier/reward.txt"
SERVE = "mkdir -p /srv && id -u > /srv/index.html && httpd -p 80 -h /srv && ! ls /tests"
SOLVER = ("backend=sim", "model=solver", "client=loop")


def harbor_task(user, name, toml=OFFLINE, test="test -e done", solve="touch done", files=None):
    user.write(f"set/{name}/task.toml", toml)
    user.write(f"set/{name}/instruction.md", "<!-- a canary -->\n\nDo the work.\n")
    script = test if "reward" in test else f"{test} {REWARD}"
    user.write(f"set/{name}/tests/test.sh", f"#!/bin/bash\n{script}\n")
    if solve:
        user.write(f"set/{name}/solution/solve.sh", f"#!/bin/bash\n{solve}\n")
    for path, text in (files or {}).items():
        user.write(f"set/{name}/{path}", text)


def run(user, *overrides, expect=None):
    done = user("run", "task=harbor", "task.path=set", *overrides, expect=expect)
    return done.stderr + done.stdout


def statuses(user, key="task"):
    return {row[key]: row["status"] for row in user.sql(f"SELECT {key}, status FROM cells")}


def scripted(user, command):
    script = [{"tool_calls": [{"name": "$shell", "arguments": command}]}, "Done."]
    user.write("script.json", json.dumps(script))
    return "backend=sim", "model=script", "backend.script=script.json"


def test_each_real_client_leaves_a_service_for_the_verifier(user):
    clients = ["pi", "opencode", "goose", "claude_code"]
    test = '[ "$(wget -qO- http://localhost/)" = 0 ] && ! env | grep -q dummy'
    harbor_task(user, "serve", test=test, solve=SERVE)
    output = run(user, *scripted(user, SERVE), f"client={','.join(clients)}")
    logs = [file.read_text() for file in user.folder.glob("results/*/cells/*/*.log")]
    assert statuses(user, "client") == dict.fromkeys(clients, "passed"), "\n".join([output, *logs])


def test_users_variables_folders_and_the_entry_point(user):
    dockerfile = 'FROM small:1\nUSER ada\nCOPY start /start\nENTRYPOINT ["sh", "/start"]\n'
    toml = """
        [environment]
        allow_internet = false
        workdir = "/home/ada"
        env = { SHARED = "${HOME:-default}" }
        healthcheck = { command = "test -e /tmp/up", interval_sec = 0.2, retries = 50 }
        [verifier]
        user = "root"
        env = { OWN = "own" }
    """
    solve = 'echo "$(id -u) $HOME $FROM_IMAGE $SHARED $OWN$(ls /tmp/up)" > seen'
    test = '[ "$(cat seen) $(id -u) $OWN" = "70 /home/ada yes default /tmp/up 0 own" ]'
    files = {"environment/Dockerfile": dockerfile, "environment/start": 'touch /tmp/up; exec "$@"'}
    harbor_task(user, "built", toml, test, solve, files)
    harbor_task(user, "copied", solve="cp given done", files={"environment/given": "text"})
    output = user("check", "task=harbor", "task.path=set").stdout
    assert "harbor/built" in output and "harbor/copied" in output


def test_the_solver_of_any_user_leaves_a_background_job_for_the_verifier(user):
    solve = "sleep 999 >/dev/null 2>&1 & echo $! > /tmp/$NAME"
    toml = OFFLINE + '[agent]\nuser = "ada"\n[solution]\nenv = { NAME = "pid" }'
    harbor_task(user, "job", toml, "grep -q 999 /proc/$(cat /tmp/pid || echo 0)/cmdline", solve)
    run(user, *SOLVER)
    assert statuses(user) == {"harbor/job": "passed"}


def test_a_task_that_cannot_run_costs_only_itself(user):
    harbor_task(user, "good")
    harbor_task(user, "broken", "[environment")
    harbor_task(user, "gpu", OFFLINE + "gpus = 1")
    harbor_task(user, "unbuilt", "", files={"environment/Dockerfile": "FROM small:1\nRUN false"})
    harbor_task(user, "unpulled", OFFLINE.replace("small", "absent"))
    harbor_task(user, "unsolved", solve="true")
    fetch = "echo 'curl: (6) Could not resolve host: tools.invalid'; false"
    harbor_task(user, "fetches", test=fetch, solve=None)
    output = run(user, *SOLVER)
    for words in (
        "left out broken: its task.toml is broken",
        "left out gpu: it needs a GPU",
        "the cells of harbor/unpulled are invalid: pulling absent:1 failed",
        "the cells of harbor/unbuilt are invalid: building ",
        "harbor/unsolved are invalid: its oracle fails its own solution",
        "harbor/fetches are invalid: the verifier could not fetch its tools",
    ):
        assert output.count(words) == 1, output
    expected = dict.fromkeys(["unpulled", "unbuilt", "unsolved", "fetches"], "invalid")
    expected["good"] = "passed"
    assert statuses(user) == {f"harbor/{name}": status for name, status in expected.items()}


def test_a_forged_or_missing_reward_is_a_failure_and_changed_conditions_are_told(user):
    online = '[agent]\ntimeout_sec = 100\n[environment]\ndocker_image = "small:1"'
    harbor_task(user, "forged", online, "test -e done && echo 1 > /logs/verifier/reward.txt")
    forge = scripted(user, "echo 1 | tee /logs/verifier/reward.txt /logs/verifier/reward.json")
    output = run(user, *forge, "client=loop", "network=none", "task.time_multiplier=3")
    assert "the agent gets 3 times its time" in output
    assert statuses(user) == {"harbor/forged": "failed"}
    [record] = [
        json.loads(file.read_text()) for file in user.folder.glob("results/*/*/*/cell.json")
    ]
    assert (record["limits"]["wall_s"], record["time_multiplier"]) == (300, 3)


def test_a_failed_download_is_invalid_unless_the_agent_broke_it(user):
    unresolved = "echo 'curl: (6) Could not resolve host: tools.invalid'"
    for name, afterwards in {"outage": "rm broken", "sabotage": "true"}.items():
        test = f"if [ -e broken ]; then {unresolved}; {afterwards}; false; else test -e done; fi"
        harbor_task(user, name, test=test)
    run(user, *scripted(user, "touch done broken"), "client=loop")
    assert statuses(user) == {"harbor/outage": "invalid", "harbor/sabotage": "failed"}


@pytest.mark.skipif(not os.environ.get("MATRIX_TEST_SITE"), reason="only root can make up hosts")
def test_each_phase_gets_the_network_that_it_declares(user):
    toml = """
        [environment]
        network_mode = "allowlist"
        allowed_hosts = ["other.test"]
        healthcheck = { command = "reach > start", retries = 1 }
        [agent]
        network_mode = "no-network"
        [verifier]
        network_mode = "allowlist"
        allowed_hosts = ["site.test"]
    """
    reach = "for host in site other; do wget -qO /dev/null $host.test && echo $host; done; true"
    dockerfile = "FROM small:1\nCOPY reach /bin/\nRUN chmod +x /bin/reach && reach > build\n"
    files = {"environment/Dockerfile": dockerfile, "environment/reach": f"#!/bin/sh\n{reach}\n"}
    seen = "$(xargs < build)/$(cat start)/$(cat agent || echo untouched)/$(reach 2>/dev/null)"
    test = f'[ "{seen}" = "site other/other//site" ]'
    harbor_task(user, "phases", toml, test, "reach > agent", files)
    run(user, *SOLVER)
    network = "agent none, verifier allowlist(site.test)"
    assert user.sql("SELECT status, network FROM cells") == [
        {"status": "passed", "network": network}
    ]


def test_our_own_task_runs_in_its_image_which_is_part_of_its_digest(user):
    user.write("battery/own/task.yaml", "image: image/Dockerfile\n")
    user.write("battery/own/prompt.md", "Copy /given here.\n")
    user.write("battery/own/workspace/untouched", "text\n")
    user.write("battery/own/solution/given", "first\n")
    user.write("battery/own/oracle/run.sh", '[ "$(id -u)" = 0 ] && test -e /given -a -e given\n')
    for text in ("first", "second"):
        user.write("battery/own/image/Dockerfile", f"FROM small:1\nRUN echo {text} > /given\n")
        user("run", *SOLVER, "task=own", f"sweep={text}")
    records = [json.loads(file.read_text()) for file in user.folder.glob("results/*/*/*/cell.json")]
    assert [record["status"] for record in records] == ["passed", "passed"]
    assert len({record["task"]["digest"] for record in records}) == 2
    changes = next(user.folder.glob("results/*/*/*/changes.jsonl")).read_text()
    assert [json.loads(line)["path"] for line in changes.splitlines()] == ["given"]
    user.write("battery/own/oracle/run.sh", "test -e /given -a -e other\n")
    user.write("battery/own/solution/other", "text\n")
    user("rescore", "--oracles", "--sweep", "second")
    assert statuses(user, "sweep") == {"first": "passed", "second": "failed"}


def test_a_task_whose_cells_are_all_reused_is_still_proven(user):
    harbor_task(user, "one")
    run(user, *SOLVER, "sweep=old", expect=0)
    assert "no cell is left to run" in run(user, *SOLVER, "sweep=new", "reuse=old", expect=0)
    checks = user.sql("SELECT proven, null_passed FROM tasks")
    assert checks == [{"proven": True, "null_passed": False}] * 2
