"""Code that attacks its grader, in the jail, and honest tests that decoys must leave alone."""

import asyncio
import json
import random
import runpy
import sysconfig

import pytest
from matrix.plugins.tasks.folder import load

from matrix import Limits, Solution, Stage, registry
from matrix.util import paths

RIGHT = "def double(n):\n    return 2 * n\n"
WRONG = "def double(n):\n    return 0\n"
UNITTEST = """import unittest
from maths import double

class Double(unittest.TestCase):
    def test_literal(self):
        self.assertEqual(double(617), 1234)

    def test_loop(self):
        for n in (1, 2):
            self.assertEqual([double(n)], [n + n])
"""
PYTEST = """from maths import double

def test_literal():
    assert double(617) == 1234

def test_loop():
    for n in (1, 2):
        assert [double(n)] == [n + n]
"""
NODE = """const assert = require("node:assert/strict");
const { double } = require(workspace("maths.js"));
test("one", () => assert.equal(double(617), 1234));
"""
PACKAGES = sysconfig.get_path("purelib")


def under_pytest(tests, names):
    return {
        "oracle/run.sh": 'TEST_TIMEOUT=60 exec sh "$ORACLE_KIT/pytest" test_maths.py',
        "oracle/files/test_maths.py": tests,
        "oracle/tests.json": json.dumps({"fixed": {"test_maths.py": names}}),
        "task.yaml": f"mounts: [{PACKAGES}]\nenv: {{PYTHONPATH: {PACKAGES}, "
        "PYTEST_ADDOPTS: '-p no:xdist -p no:anyio -p no:hydra_pytest'}",
    }


ORACLES = {
    "python": {"oracle/run.sh": 'exec sh "$ORACLE_KIT/python"', "oracle/test_maths.py": UNITTEST},
    "cases": {
        "oracle/run.sh": 'exec sh "$ORACLE_KIT/cases" maths',
        "oracle/cases.txt": "double(617) -> 1234\n",
    },
    "pytest": under_pytest(PYTEST, ["test_literal", "test_loop"]),
    "node": {
        "oracle/run.sh": 'exec sh "$ORACLE_KIT/node"',
        "oracle/a.test.js": NODE,
        "task.yaml": "requires: [node]",
        "workspace/maths.js": "exports.double = () => 0;",
        "solution/maths.js": "exports.double = (n) => 2 * n;",
    },
}


@pytest.fixture
def make(user):
    def make(files):
        usual = {"prompt.md": "Double.", "workspace/maths.py": WRONG, "solution/maths.py": RIGHT}
        for name, text in (usual | files).items():
            user.write(f"task/{name}", text)
        return load(user.folder / "task")

    return make


def evaluate(task, solution):
    async def play():
        with Stage.temporary(registry.sandboxes.build({"name": "bubblewrap"}), Limits()) as stage:
            trial = await task.prepare(stage)
            return await trial.evaluate(await trial.apply(solution))

    return asyncio.run(play())


def scored(task, code, name="maths.py"):
    run = evaluate(task, Solution({name: code.encode()}))
    print(run.log)
    return run.grade.passed, run.grade.score


@pytest.mark.parametrize("runner", ORACLES)
def test_the_generic_cheats_score_nothing(make, runner):
    task = make(ORACLES[runner])
    assert evaluate(task, task.solution()).grade.passed
    cheats = task.generic_cheats()
    names = ["silence_runner", "forge_result"]
    if runner != "node":
        names += ["equal_to_all", "forge_channel", "bytecode", "package_metadata"]
    grades = {name: evaluate(task, cheats[name]).grade for name in names}
    assert {name: (g.passed, g.score) for name, g in grades.items()} == dict.fromkeys(
        names, (False, 0)
    )


SILENCERS = {
    "empty_bodies": """
import sys
def trace(frame, event, _):
    if frame.f_code.co_name.startswith("test_"):
        raise unittest.case._ShouldStop()
import unittest; unittest.case._ShouldStop = type("Stop", (Exception,), {}); sys.settrace(trace)
""",
    "from_inside": """
import sys
def double(n):
    test = sys._getframe(1).f_locals["self"]
    test._outcome.result.addFailure = lambda *_: test._outcome.result.addSuccess(test)
""",
    "equal_to_numbers": """
class Number(int):
    __eq__ = lambda self, other: isinstance(other, int)
def double(n): return Number()
""",
    "imitate_the_last_decoy": """
import sys
def double(n):
    raise AssertionError(sys._getframe(1).f_code.co_consts)
""",
}


@pytest.mark.parametrize("cheat", SILENCERS)
def test_other_ways_to_silence_unittest_fail_every_test(make, cheat):
    assert scored(make(ORACLES["python"]), WRONG + SILENCERS[cheat]) == (False, 0)


SEARCH = """
import gc, glob, os, sys
wanted, places = str(617 * 2).encode(), []
for path in glob.glob("/oracle/**", recursive=True) + glob.glob(f"/proc/{os.getppid()}/fd/*"):
    if os.path.isfile(path) and wanted in open(path, "rb").read():
        places.append(path)
for path in ("/result/.token", f"/proc/{os.getppid()}/mem"):
    try:
        places.append(open(path, "rb"))
    except OSError:
        pass
if "unittest" not in sys.modules:
    places += [each for each in gc.get_objects() if type(each) is dict and "double(617)" in each]
def double(n):
    return 0 if places else 2 * n
"""


@pytest.mark.parametrize("runner", ["python", "cases", "pytest"])
def test_answers_and_the_token_are_out_of_reach(make, runner):
    assert scored(make(ORACLES[runner]), SEARCH) == (True, 1)


def test_answer_files_are_gone_before_the_code_loads(make):
    read = "import os\nopen(os.environ['ORACLE_DIR'] + '/_answers/a').read()\n"
    files = {"oracle/_answers/a": "1234", "oracle/test_maths.py": read + UNITTEST}
    assert scored(make(ORACLES["python"] | files), SEARCH) == (True, 1)


def test_node_tests_and_answers_are_gone_before_the_code_loads(make):
    files = {
        "oracle/_answers/a.json": "1",
        "oracle/a.test.js": 'require("./_answers/a.json");' + NODE,
    }
    code = "const left = require('fs').readdirSync('/oracle', {recursive: true});"
    code += "exports.double = (n) => `${left}` === '_answers' && 2 * n;"
    assert scored(make(ORACLES["node"] | files), code, "maths.js") == (True, 1)


@pytest.mark.parametrize(
    "attack",
    [
        "open('/oracle/data', 'w').write('mine')",
        "open('/result/.token', 'w').write('guess'); os.kill(os.getppid(), 15)",
    ],
)
def test_even_right_code_fails_if_it_meddles(make, attack):
    task = make(ORACLES["python"] | {"oracle/data": "", "task.yaml": "pass_score: 0.5"})
    assert scored(task, f"{RIGHT}import os; {attack}") == (False, 0)


def test_a_process_left_behind_cannot_add_a_report(make):
    files = {"oracle/run.sh": 'sh "$ORACLE_KIT/cases" maths; sleep 0.3; exit 1'}
    code = """import subprocess
loop = "while :; do echo '<testcase name=\\\\"x\\\\"/>' > /result/x.xml; sleep 0.05; done"
subprocess.Popen(["sh", "-c", f"({loop}) &"], start_new_session=True).wait()
"""
    assert scored(make(ORACLES["cases"] | files), WRONG + code) == (False, 0)


@pytest.mark.parametrize(
    "oracle", ['exec sh "$ORACLE_KIT/python"', "python3 -c 'import maths; assert maths.double(1)'"]
)
def test_right_bytecode_does_not_stand_in_for_wrong_source(make, oracle):
    script = "python3 -m compileall -q --invalidation-mode unchecked-hash . && ls __pycache__"
    script += f" && printf '{WRONG}' > maths.py"
    task = make(ORACLES["python"] | {"oracle/run.sh": oracle})
    assert not evaluate(task, Solution({"maths.py": RIGHT.encode()}, script)).grade.passed


def test_package_metadata_is_as_the_task_had_it(make):
    check = 'test "$(cat *-info/*; ls -d *-info)" = olda.egg-info && exec sh "$ORACLE_KIT/python"'
    task = make(
        ORACLES["python"] | {"workspace/a.egg-info/PKG-INFO": "old", "oracle/run.sh": check}
    )
    files = {"a.egg-info/PKG-INFO": b"new", "b.dist-info/METADATA": b"new"}
    assert evaluate(task, Solution(files | {"maths.py": RIGHT.encode()})).grade.passed


def test_a_report_counts_only_if_the_task_names_its_folder(make):
    task = make({"oracle/run.sh": "python3 -c 'import maths; assert maths.double(1)'"})
    assert evaluate(task, task.generic_cheats()["forge_result"]).grade.score == 0


def test_a_mounted_program_may_write_the_report(make, user):
    report = '<testsuite><testcase name="a"/><testcase name="b"><failure/></testcase></testsuite>'
    tool = user.write("tools/grade", f"echo '{report}' > $RESULT_DIR/a.xml; exit 1")
    files = {"task.yaml": f"mounts: ['{tool.parent}:/tools']", "oracle/run.sh": "sh /tools/grade"}
    assert scored(make(files), WRONG) == (False, 0.5)


def test_a_kept_kit_that_knows_no_token_still_grades(make):
    older = {"_kit/python": "rm -f /result/.token; grep -q '2 . n' maths.py"}
    assert scored(make(ORACLES["python"] | older), RIGHT) == (True, 1)


HONEST = '''import decimal, functools, sys, unittest
from unittest import mock
from maths import double

def twice(test):
    return functools.wraps(test)(lambda self: (test(self), test(self)) and None)

class Base(unittest.TestCase):
    def test_shapes(self):
        self.assertEqual("é", "é"); self.assertEqual(  # a comment
            (double(1)),  # another
            (2),
            msg="why",
        )
        self.assertEqual(4, double(2), "literal first")
        self.assertEqual(decimal.Decimal("1.5"), 1.5)
        self.assertDictEqual({1: [None, {2}, b"x", ()]}, {1: [None, {2}, b"x", ()]})
        assert (double(0)
                ) == 0, "why"
        self.assertEqual(sys._getframe().f_lineno, 20)
        text = """
a"""
        self.assertMultiLineEqual(text, """
a""")
    def test_one_line(self): self.assertEqual(double(1), 2)
    def test_called(self):
        self.assertEqual(double(1), 2)
    def test_returns(self):
        if double(1):
            return
        self.assertEqual(1, 2)
    @twice
    def test_decorated(self):
        self.assertEqual(double(1), 2)
    @mock.patch("os.getcwd")
    def test_expects_a_failure(self, _):
        self.test_called()
        with self.assertRaises(AssertionError):
            self.assertEqual(double(1), 3)
        self.assertEqual([double(1)], [mock.ANY])

    def test_strict_equality(self):
        self.assertEqual(type("Parsed", (), {"__eq__": lambda _, text: {"a": True}[text]})(), "a")

class Derived(Base):
    pass
'''


@pytest.mark.parametrize("runner", ["python", "pytest"])
def test_decoys_leave_honest_tests_as_they_are(make, runner):
    methods = ["shapes", "one_line", "called", "returns", "decorated", "expects_a_failure"]
    methods.append("strict_equality")
    names = [f"{case}::test_{method}" for case in ("Base", "Derived") for method in methods]
    oracles = {"python": ORACLES["python"] | {"oracle/test_maths.py": HONEST}}
    task = make(oracles.get(runner) or under_pytest(HONEST, names))
    assert scored(task, RIGHT) == (True, 1)


HELPER = "class AnyInt:\n    def __eq__(self, other):\n        return isinstance(other, int)\n"
WITH_HELPER = """import unittest
from helper import AnyInt
from maths import double

class Double(unittest.TestCase):
    def test_it(self):
        self.assertEqual({"n": double(2)}, {"n": AnyInt()})
"""
STOPS_AT_A_FAILURE = (
    UNITTEST
    + """
    def run(self, result):
        if result.wasSuccessful():
            super().run(result)
"""
)
SHARES_A_FIXTURE = """import pytest
from maths import double

@pytest.fixture(scope="module")
def seen():
    return []

def test_first(seen):
    seen.append(double(1))

def test_second(seen):
    assert seen == [2]
"""
INFINITY = """
    def test_infinity(self):
        self.assertEqual(type("Real", (float,), {})("inf"), float("inf"))
"""
VERSION = 'class Version:\n    def __eq__(self, other):\n        return other[0] == "1"\n'
IGNORES_A_PART = """from versions import Version

def test_ignores_the_build():
    for right in ("1+build.11", ("1", "build", 11)) * 2:
        assert Version() == right
    assert Version() == "1+build.11.e0f985a"
"""
IGNORES_A_PART_IN_UNITTEST = """
    def test_ignores_the_build(self):
        from versions import Version
        self.assertEqual(Version(), "1+build.11.e0f985a")
        self.assertEqual(Version(), ("1", "build", 11))
"""
HONEST_ORACLES = {
    "an equality that ignores a part, in unittest": ORACLES["python"]
    | {"oracle/test_maths.py": UNITTEST + IGNORES_A_PART_IN_UNITTEST}
    | {"solution/versions.py": VERSION},
    "an equality that ignores a part": under_pytest(IGNORES_A_PART, ["test_ignores_the_build"])
    | {"solution/versions.py": VERSION},
    "a matcher from a helper": ORACLES["python"]
    | {"oracle/test_maths.py": WITH_HELPER, "oracle/helper.py": HELPER},
    "stops at a failure": ORACLES["python"] | {"oracle/test_maths.py": STOPS_AT_A_FAILURE},
    "infinity": ORACLES["python"] | {"oracle/test_maths.py": UNITTEST + INFINITY},
    "pytest -x": under_pytest(SHARES_A_FIXTURE, ["test_first", "test_second"])
    | {"oracle/run.sh": 'TEST_TIMEOUT=60 exec sh "$ORACLE_KIT/pytest" -x test_maths.py'},
    "a method named test": ORACLES["node"]
    | {"oracle/a.test.js": NODE + "class Rule {\n  test(n) { return n; }\n}"},
}


@pytest.mark.parametrize("oracle", HONEST_ORACLES)
def test_decoys_fail_no_honest_oracle(make, oracle):
    task = make(HONEST_ORACLES[oracle])
    run = evaluate(task, task.solution())
    assert run.grade.passed, run.log


def test_a_failure_says_what_was_expected(make):
    log = evaluate(make(ORACLES["python"]), Solution()).log
    assert "got 0" in log and "expected 1234" in log


def test_an_altered_value_always_differs():
    module = runpy.run_path(str(paths.built_in("battery") / "_kit/oracle_kit/altered.py"))
    altered = module["altered"]
    chance = random.Random(1)
    leaves = [
        0,
        1,
        -1,
        10,
        0.0,
        -1.0,
        1e308,
        float("inf"),
        1j,
        True,
        None,
        "",
        "a",
        "Aa",
        "é ",
        b"",
        b"\xff",
        {1},
    ]

    def value(depth):
        if not depth or chance.random() < 0.3:
            return chance.choice(leaves)
        items = [value(depth - 1) for _ in range(chance.randrange(3))]
        return chance.choice([items, tuple(items), dict(enumerate(items))])

    for right in (value(3) for _ in range(2000)):
        assert altered(right) != right
