"""What a prompt tells of the tests, and when it is marked for review."""

import pytest

from matrix.suite import interface, prompt

OLD = {"app.py": "def area(w, h):\n    return w + h\n", "tests/test_app.py": ""}
FIX = {
    "app.py": "import math\ndef area(w, h):\n    return math.fabs(w * h or 0)\n",
    "tests/test_app.py": "def test_negative_side():\n    assert area(-2, 3) == 6\n",
}


@pytest.mark.parametrize(
    ("file", "code", "test", "signatures"),
    [
        (
            "app.py",
            "class Box:\n    def fits(self, side: int = 1) -> bool:\n        return helper()\n"
            "def helper(): ...",
            "assert Box().fits()",
            ["class Box", "def Box.fits(self, side: int=1) -> bool"],
        ),
        (
            "app.ts",
            "export function keep<T = {}>(\n  a: T,\n  test: (key: string) => boolean,\n"
            "): { n: T } {\n  return helper();\n}\nexport const twice = (n: number) => n * 2;\n"
            "const helper = 1;\nexport const LIMIT: ';' | 1 = 1;",
            "keep(twice(LIMIT)) // helper",
            [
                "export function keep<T = {}>(a: T, test: (key: string) => boolean): { n: T }",
                "export const twice = (n: number)",
                "export const LIMIT: ';' | 1",
            ],
        ),
        (
            "app.go",
            "func (v *Version) Scan(c <-chan int) interface{} {\n\treturn 1\n}\nvar ErrLong = f()",
            "v.Scan(nil) == ErrLong",
            ["func (v *Version) Scan(c <-chan int) interface{}", "var ErrLong"],
        ),
    ],
)
def test_signatures_without_bodies_or_helpers(repo, file, code, test, signatures):
    repo.commit({file: ""})
    change = repo.change({file: code, f"tests/{file}": test})
    assert interface.find(change).signatures == {file: signatures}


def test_new_options_and_error_texts_are_given(repo):
    repo.commit(OLD)
    code = "def area(w, h, **options):\n    if options.strict:\n"
    code += '        raise ValueError(f"side {w} is below zero")\n    log("not checked by a test")'
    test = 'with raises(match="is below zero"):\n    area(-1, 1, strict=True)'
    names = interface.find(repo.change({"app.py": code, "tests/test_app.py": test}))
    assert (names.members, names.texts) == (["strict"], ["side {w} is below zero"])
    assert "`def area(w, h, **options)`" in prompt.render("Text", names, None)


def test_a_line_that_is_added_to_a_docstring_is_no_code(repo):
    code = 'def bump():\n    """Raise it.\n{}    """\n'
    repo.commit({"app.py": code.format("")})
    example = "    >>> bump().patch\n    '3.4.6'\n"
    change = repo.change({"app.py": code.format(example), "test_a.py": "bump().patch == '3.4.6'"})
    names = interface.find(change)
    assert (names.members, names.texts) == ([], [])


def test_the_new_values_of_outdated_tests_are_given_but_no_new_test(repo):
    old = "check(bump('rc1'), 'rc2')\ncheck(keep('a'), 'a')\nSTEP = {'rc': 1}\n"
    new = "check(bump('rc1'), 'rc1.0')\ncheck(bump('rc9'), 'rc9.0')\n"
    new += 'check(keep("a"), "a")\nSTEP = {\'rc\': 0}\n'
    repo.commit({"app.py": "", "test_a.py": old, "test_b.py": "other(1)"})
    change = repo.change({"app.py": "STEP = {'rc': 0}", "test_a.py": new, "test_b.py": "other(2)"})
    assert not prompt.describe_outdated([], change)
    assert "`other(2)`" in prompt.describe_outdated(["reads_a_snapshot.py: test"], change)[1]
    outdated = prompt.describe_outdated(["test_a.py: test_bump"], change)
    text = prompt.render("Bump", interface.find(change), None, outdated)
    assert text.endswith(":\n- `check(bump('rc1'), 'rc2')` becomes `check(bump('rc1'), 'rc1.0')`\n")
    assert prompt.description_in(text) == "Bump"


def test_a_library_that_both_use_is_not_given(repo):
    repo.commit({"a.go": ""})
    code = 'import (\n\t"math"\n)\nvar _ = math.MaxInt'
    names = interface.find(repo.change({"a.go": code, "a_test.go": code}))
    assert (names.members, names.texts) == ([], [])


def test_the_reasons_for_a_review(repo):
    repo.commit(OLD)
    change = repo.change(FIX)
    names, line = interface.find(change), "return math.fabs(w*h or 0)"
    for message, doubt in {
        "An area with a negative side must be positive": None,
        "fix(area): handle edge case": "says too little",
        "Tidy several modules before release": "no word in common",
        "Use math.fabs, so that a negative side gives a positive area": "gives away `math.fabs`",
        f"A negative side gives a positive area:\n\n    {line}": "gives away `return math",
    }.items():
        doubts = prompt.doubts(message, change, names, ["test_negative_side"])
        assert doubt in doubts[0] if doubt else not doubts
    assert prompt.without_fix(f"Write `{line}`.", change) == "Write `…`."


def test_a_new_name_that_the_message_does_not_explain(repo):
    repo.commit(OLD)
    change = repo.change({"app.py": "def volume(): ...", "tests/test_app.py": "volume(area)"})
    doubts = prompt.doubts("Accept a negative area", change, interface.find(change), [])
    assert doubts == ["says nothing of `volume`"]


def test_a_data_file_that_the_tests_read_and_only_the_fix_has(repo):
    repo.commit(OLD)
    test = 'for w, h in load("samples/sides.json"):\n    assert area(w, h) > 0, "app.py"'
    data = {"samples/sides.json": "[]", "samples/unused.json": "[]"}
    change = repo.change(FIX | data | {"tests/test_app.py": test})
    message, names = "An area with a negative side must be positive", interface.find(change)
    assert prompt.doubts(message, change, names, []) == [
        "says nothing of the file `samples/sides.json`, which the tests use"
    ]
    assert not prompt.doubts(f"{message}. Add sides.json.", change, names, [])


def test_references_leave_the_message():
    message = "Round up (#12)\n\nSee the docs.\n\nFixes #9\n\nCo-authored-by: A <a@localhost>"
    assert prompt.from_message(message) == "Round up\n\nSee the docs."
    assert prompt.from_message("Fix #159: Round up.") == "Round up."
    assert prompt.from_message("Fix #159 Round up.") == "Round up."
    assert prompt.from_message("Fix #159 by rounding up.") == "Fix #159 by rounding up."


def test_the_chores_of_a_squashed_commit_leave_the_message():
    items = ["Round", "* Round halves up", "* Update changelog", "* test: a case", "---------"]
    assert prompt.from_message("\r\n\r\n".join(items)) == "Round\n\n* Round halves up"


def test_a_variable_of_a_test_is_no_use_of_a_function_with_its_name(repo):
    repo.commit(OLD)
    code = "def area(w, h, unit=_METRE): ...\ndef side(n): ...\ndef edge(n): ..."
    test = "area = edge(2)\nside = app.side\nassert area.big"
    names = interface.find(repo.change({"app.py": code, "tests/test_app.py": test}))
    assert names.signatures == {"app.py": ["def side(n)", "def edge(n)"]}


@pytest.mark.parametrize(
    ("file", "function", "test", "name"),
    [
        ("a.go", "func {}() string {{\n\treturn {}\n}}\n\n", "func Test{}() {{\n\t{}\n}}\n", "pad"),
        ("a.py", "def {}():\n    return {}\n\n", "def Test{}(\n):\n    {}\n", "_pad"),
    ],
)
def test_a_deciding_test_that_calls_a_changed_internal_function(repo, file, function, test, name):
    def code(value):
        return function.format(f"{name}_kept", 0) + function.format(name, value)

    repo.commit({file: code(1)})
    tests = test.format("Ranges", f"{name}_kept()") + test.format("Inner", f"{name}()")
    change = repo.change({file: code(2), f"tests/{file}": tests})

    def doubts(deciding, message="Parse ranges beside other constraints"):
        return prompt.doubts(message, change, interface.find(change), [f".: {deciding}"])

    assert doubts("TestInner") == [f"does not say what the tests demand of the internal `{name}`"]
    assert not doubts("TestRanges")
    assert not doubts("TestInner", f"Have {name} end all ranges with a space")


@pytest.mark.parametrize(
    ("check", "is_needed"),
    [
        ('with pytest.raises(ValueError, match=".* is negative. .*"):', True),
        (r'self.assertRegex(message, r"^\w+ is negative\.")', True),
        ('with pytest.raises(ValueError, match="zero"):', True),
        ("expect(() => area(-1)).toThrow(/^side.+more than zero$/i);", True),
        ("assert.throws(() => area(-1), /negative/);", True),
        ("with pytest.raises(ValueError):", False),
        ('assert area(1, name="zero") == (4 / 2, 6 / 3)', False),
    ],
)
def test_a_message_that_a_test_matches_in_part_is_given(repo, check, is_needed):
    message = "{} is negative. It must be more than zero."
    repo.commit({"area.py": ""})
    change = repo.change({"area.py": f"fail({message!r})\n", "tests/test_area.py": f"{check}\n"})
    assert interface.find(change).texts == [message] * is_needed
