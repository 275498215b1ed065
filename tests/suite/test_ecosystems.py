"""What is installed and run for each kind of project."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from matrix.plugins.tasks.folder.task_yaml import read_task_yaml

from matrix.suite import ecosystems, task_folder
from matrix.suite.ecosystems.python_requirements import Requirements
from matrix.suite.proof import edited_tests, named_by_date

UV_LOCK = """
[[package]]
name = "app"
version = "1"
source = { editable = "." }
[[package]]
name = "six"
version = "1.15.0"
source = { registry = "index" }
dependencies = [{ name = "Seven" }]
[[package]]
name = "seven"
version = "7"
source = { registry = "index" }
[[package]]
name = "ruff"
version = "1"
source = { registry = "index" }
[[package]]
name = "numpy"
version = "1.26"
source = { registry = "index" }
resolution-markers = ["python_full_version < '3.10'"]
[[package]]
name = "numpy"
version = "2.1"
source = { registry = "index" }
resolution-markers = ["python_full_version >= '3.10'"]
"""


@pytest.mark.parametrize(
    ("files", "wanted", "constraints"),
    [
        (
            {
                "pyproject.toml": "[project]\nname='App'\ndependencies=['six']\n"
                "optional-dependencies={fast=['numpy'], docs=['sphinx']}\n[dependency-groups]\n"
                "test=['app[fast]', {include-group='base'}]\nbase=['mock']\ndev=['ruff']",
                "uv.lock": UV_LOCK,
            },
            ["mock", "numpy", "pytest>=7", "six"],
            [
                "numpy==1.26 ; (python_full_version < '3.10')",
                "numpy==2.1 ; (python_full_version >= '3.10')",
                "seven==7",
                "six==1.15.0",
            ],
        ),
        (
            {
                "pyproject.toml": "[tool.poetry.dependencies]\npython='^3.9'\nsix='^1.15'\n"
                "big={version='1', optional=true}\n[tool.poetry.group.dev.dependencies]\n"
                "mock={version='^0.4.1', extras=['a']}",
                "poetry.lock": "[[package]]\nname='six'\nversion='1.15.0'",
            },
            ["mock[a]>=0.4.1,==0.4.*", "pytest>=7", "six>=1.15,==1.*"],
            ["six==1.15.0"],
        ),
        (
            {
                "requirements/test.txt": "-r base.txt\n-c ../pins.txt\n-e .\n-r ../../outside.txt",
                "requirements/base.txt": "-r test.txt\nsix==1 \\\n  --hash=sha256:0  # why",
                "pins.txt": "mock==2",
                "../outside.txt": "private",
            },
            ["pytest>=7", "six==1"],
            ["mock==2"],
        ),
        ({"tox.ini": "[testenv]\ndeps =\n  mock\n  py27: enum34"}, ["mock", "pytest>=7"], []),
        (
            {
                "setup.py": "EXTRAS = {'tests': ['mock', 'flake8==3'], 'fast': ['numpy>1']}\n"
                "setup(name='app', install_requires=['six'], extras_require=EXTRAS)",
                "tox.ini": "[testenv]\ndeps =\n  coverage<4\n  pytest-cov\n  mypy\n  pytz",
            },
            ["mock", "mypy", "numpy>1", "pytest>=7", "pytz", "six"],
            [],
        ),
        (
            {
                "setup.cfg": "[options]\ninstall_requires =\n  black\n[options.extras_require]\n"
                "all =\n  pytest-mock\n  torch",
                "pyproject.toml": "[tool.hatch.envs.test]\ndependencies=['mock']",
            },
            ["black", "mock", "pytest-mock", "pytest>=7"],
            [],
        ),
    ],
)
def test_python_requirements(repo, files, wanted, constraints):
    repo.commit(files)
    requirements = Requirements(repo.folder, imported=["mypy", "numpy"])
    assert (requirements.wanted, requirements.constraints) == (wanted, constraints)


@pytest.mark.parametrize(
    ("script", "is_complete"),
    [
        ("setup(name=NAME, install_requires=['six'])", True),
        ("setup(install_requires=open('needs').readlines())", False),
        ("needs = []\nif old: needs.append('six')\nsetup(install_requires=needs)", False),
        ("setup(**options)", False),
        ("setup(ext_modules=[Extension(**options)])", True),
        ("setup(extras_require={':os_name == \"posix\"': ['six']})", False),
        ("print 'Python 2'", False),
    ],
)
def test_a_setup_py_that_computes_its_requirements_must_be_built(tmp_path, script, is_complete):
    (tmp_path / "setup.py").write_text(script)
    assert Requirements(tmp_path).manifests.is_complete == is_complete


def test_pins_are_given_up_for_pytest_first(repo):
    pins = "six==1.1\npytest==4.6\npytest-mock[a]==1; os_name == 'posix'"
    repo.commit({"setup.py": "setup(install_requires=['six<2'])", "requirements.txt": pins})
    first, second = Requirements(repo.folder).looser()
    assert second == ["pytest", "pytest-mock[a]; os_name == 'posix'", "pytest>=7", "six", "six<2"]
    assert set(first) == {*second, "six==1.1"}


def python_environment(repo, monkeypatch, year, files):
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{year}-06-01T00:00:00Z")
    repo.commit({"a.py": f"{year}"})
    change = repo.change({"test_a.py": f"{year}", **files})
    return ecosystems.detect(change).environment(change)


def test_packages_are_of_the_commits_year_and_all_old_commits_share_theirs(repo, monkeypatch):
    oldest, old, new = (
        python_environment(repo, monkeypatch, year, {}).dependencies for year in (2015, 2022, 2024)
    )
    assert oldest == old != new
    assert b"max(2024," in new["setup.sh"]


def test_an_old_commit_gets_the_names_that_python_has_removed(repo, monkeypatch, tmp_path):
    (tmp_path / "shared/venv/bin").mkdir(parents=True)
    (tmp_path / "shared/venv/bin/python").touch()
    (tmp_path / f"shared/venv/lib/python3.{sys.version_info.minor}/site-packages").mkdir(
        parents=True
    )
    (tmp_path / "shared/venv/pip.conf").touch()
    use = "~/venv/bin/python -c 'from collections import Mapping; from inspect import getargspec'"
    for year, status in ((2018, 0), (2024, 1)):
        setup = python_environment(repo, monkeypatch, year, {}).setup
        env = {"HOME": tmp_path / str(year), "DEPENDENCIES": tmp_path / "shared"}
        env["PATH"] = f"{Path(sys.executable).parent}:{os.defpath}"
        assert subprocess.run(["sh", "-ec", setup + use], env=env).returncode == status


def test_a_tool_that_pytests_settings_name_is_installed(repo, monkeypatch):
    files = {"pytest.ini": "[pytest]\nrequired_plugins = pytest-cov"}
    files["requirements-test.txt"] = "pytest-cov\npytest-flake8"
    installed = python_environment(repo, monkeypatch, 2024, files).dependencies["requirements.txt"]
    assert installed == b"pytest-cov\npytest>=7\n"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("setup.cfg", "[tool:pytest]\naddopts = {}"),
        (".pytest.ini", "[pytest]\naddopts = {}"),
        ("pytest.toml", '[pytest]\naddopts = "{}"'),
    ],
)
def test_only_the_options_that_load_tests_stay_in_addopts(repo, monkeypatch, file, text):
    options = "--cov=a --cov-report term -x --import-mode=importlib -m 'not slow' -p a.plugin"
    files = {file: text.format(options)}
    assert python_environment(repo, monkeypatch, 2024, files).env["PYTEST_ADDOPTS"] == (
        "-o addopts= --import-mode=importlib -m 'not slow' -p a.plugin"
    )


@pytest.mark.parametrize(("action", "is_relaxed"), [("error", True), ("ignore", False)])
def test_an_old_project_keeps_its_filters_unless_they_make_errors(
    repo, monkeypatch, action, is_relaxed
):
    files = {"pytest.ini": f"[pytest]\nfilterwarnings = {action}"}
    options = python_environment(repo, monkeypatch, 2020, files).env["PYTEST_ADDOPTS"]
    assert ("-W" in options) == is_relaxed


def package(version="1.0.0", script="jest", **packages):
    scripts = {"test": script, "prepare": "build"}
    return json.dumps({"version": version, "scripts": scripts, "devDependencies": packages})


@pytest.mark.parametrize(
    ("lock", "text", "command"),
    [
        ("package-lock.json", "{}", "--no-fund ci ||"),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: '6.0'",
            'pnpm@8 install --store-dir "$HOME/store" --frozen',
        ),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: '9.0'",
            'pnpm@10 install --store-dir "$HOME/store" --frozen',
        ),
        ("yarn.lock", "# v1", "yarn@1 install --ignore-engines --frozen-lockfile"),
        ("yarn.lock", "__metadata:", "yarn install --immutable"),
        ("no-lock", "", "--before=2"),
    ],
)
def test_a_lock_file_decides_the_install(repo, lock, text, command):
    repo.commit({"package.json": package(jest="29"), lock: text})
    change = repo.change({"a.spec.js": "1"})
    assert (
        command.encode() in ecosystems.detect(change).environment(change).dependencies["setup.sh"]
    )


def test_a_release_does_not_change_the_dependencies_but_an_update_does(repo):
    repo.commit({"a.js": ""})
    installs = []
    for version, jest in (("1", "29"), ("2", "29"), ("2", "30")):
        lock = json.dumps({"version": version, "packages": {"": {"version": version}}})
        change = repo.change(
            {"package.json": package(version, jest=jest), "package-lock.json": lock}
        )
        installs.append(ecosystems.detect(change).environment(change).dependencies)
    assert installs[0] == installs[1] != installs[2]


@pytest.mark.parametrize(
    ("script", "packages", "command"),
    [
        ("lint && vitest run --coverage", ["vitest", "jest"], "npx vitest run"),
        ("jest -c ci.js && tsc", ["vitest", "jest"], "npx jest -c ci.js"),
        ("node --import tsx --test test/", [], "node --import tsx --test FILE"),
        ("tsx --test", [], "node --import tsx --test FILE"),
    ],
)
def test_the_test_script_decides_the_runner(repo, script, packages, command):
    repo.commit({"package.json": package(script=script, **dict.fromkeys(packages, "1"))})
    change = repo.change({"a.test.ts": "import 'node:test'"})
    assert ecosystems.detect(change).runner(change).command == command


def test_the_projects_own_packages_are_linked_into_the_workspace(tmp_path):
    shared, workspace = tmp_path / "shared", tmp_path / "workspace"
    for folder in ("shared/node_modules/@a/other", "shared/own", "workspace/own"):
        (tmp_path / folder).mkdir(parents=True)
    (shared / "node_modules/@a/own").symlink_to("../../own")
    script = f"DEPENDENCIES={shared}\n{ecosystems.javascript.SETUP}"
    subprocess.run(["sh", "-ec", script], cwd=workspace, check=True)
    assert (workspace / "node_modules/@a/own").resolve() == workspace / "own"
    assert (workspace / "node_modules/@a/other").resolve() == shared / "node_modules/@a/other"


def test_old_tests_in_a_file_that_does_not_load_earn_no_score(user, repo):
    code = "export const one = () => 1;\n"
    tests = "import {test} from 'node:test';\nimport assert from 'node:assert';\n"
    tests += "import {one} from './a.mjs';\ntest('one', () => assert.equal(one(), 1));\n"
    repo.commit({"package.json": "{}", "a.mjs": code, "a.test.mjs": tests})
    both = [text + text.splitlines()[-1].replace("one", "two") for text in (code, tests)]
    repo.commit({"a.mjs": both[0], "a.test.mjs": both[1] + "\nimport {two} from './a.mjs';"})
    user("new", "task", "fix", "--from-commit", "HEAD", "--repo", "repo")
    assert json.loads((user.folder / "battery/fix/oracle/tests.json").read_text()) == {
        "fixed": {"a.test.mjs": ["two"]},
        "kept": {"a.test.mjs": ["one"]},
    }


def test_an_edited_test_is_told_from_its_neighbours(user):
    old = "".join(f"func Test{name}(t *testing.T) {{\n\tcheck({name})\n}}\n\n" for name in "ABC")
    user.write("workspace/a_test.go", old)
    user.write("oracle/files/a_test.go", old.replace("check(B)", "check(B, New)"))
    tests = {(".", name) for name in ("TestA", "TestB", "TestB/sub", "TestC")}
    assert edited_tests(user.folder, tests) == {(".", "TestB"), (".", "TestB/sub")}


def test_a_test_that_is_named_by_todays_date_is_found(user):
    year = datetime.now(UTC).year
    user.write("oracle/files/test_a.py", f"cases = ['{year}-01-02', today()]")
    names = [f"test[{year}-01-02]", "test[2001-03-04]", f"test[{year}]", f"test[3/4/{year}]"]
    assert named_by_date(user.folder, [("a", name) for name in names]) == {("a", names[-1])}


def test_a_go_workspace_requires_the_modules_that_are_installed(user, repo):
    repo.commit({"go.mod": "module a", "a.go": "old"})
    files = {"go.mod": "module a\nrequire b.test/b v1.0.0", "go.sum": "sum", "a.go": "new"}
    change = repo.change(files | {"a_test.go": ""})
    task_folder.write(user.folder / "task", change, task_folder.find_runner(change, None), None)
    workspace = {path.name: path.read_text() for path in user.folder.glob("task/workspace/*")}
    assert workspace == files | {"a.go": "old"}


def test_an_image_replaces_the_install(user, repo):
    repo.commit({"a.py": "", "requirements.txt": "six"})
    change = repo.change({"a.py": "a = 1", "test_a.py": "def test_a(): ..."})
    folder = user.folder / "task"
    task_folder.write(folder, change, task_folder.find_runner(change, None), "debian:12")
    assert read_task_yaml(folder).image == "debian:12"
    assert {path.name for path in folder.iterdir()} == {
        "task.yaml",
        "workspace",
        "oracle",
        "solution",
    }
