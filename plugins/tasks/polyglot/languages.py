"""What differs between the languages: how tests are switched on, counted and run."""

import re
import shlex
import subprocess
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path, PurePosixPath

from matrix import BadInput

from ...sandboxes import programs
from .exercise import Exercise, Files


class Language:
    requires: tuple[str, ...] = ()
    tests: str  # the pattern of a test file's path
    switches: tuple[tuple[bytes, bytes], ...] = ()  # what in those files turns a test off, and on
    one_test: bytes  # what each test starts with
    report: str  # the format that the kit reads the outcome in
    reporting: str  # what to add to the command to have that written under $REPORTS
    untrusted: tuple[str, ...] = ()  # names that steer the runner: only the exercise's own count
    mounts: tuple[str, ...] = ()

    def command(self, exercise: Exercise) -> str:
        raise NotImplementedError

    def oracle(self, exercise: Exercise) -> Files:
        command = f"{self.command(exercise)} {self.reporting}"
        words = shlex.join([self.report, str(self.count(exercise)), command, *self.untrusted])
        given = self.workspace(exercise).items()
        kept = {f"files/{n}": data for n, data in given if n not in exercise.roles.solution}
        return kept | {"run.sh": f'exec sh "$ORACLE_KIT/exercise" {words}\n'.encode()}

    def workspace(self, exercise: Exercise) -> Files:
        return exercise.visible | self.test_files(exercise)

    def test_files(self, exercise: Exercise) -> Files:
        files = {n: data for n, data in exercise.visible.items() if fnmatch(n, self.tests)}
        for off, on in self.switches:
            files = {name: re.sub(off, on, data) for name, data in files.items()}
        return files

    def count(self, exercise: Exercise) -> int:
        """The fewest tests that a whole run reports. Loops and macros may add more."""
        return len(re.findall(self.one_test, b"\n".join(self.test_files(exercise).values())))

    def reference(self, exercise: Exercise) -> Files:
        """Each example takes the place of the file to fill in that has its suffix."""
        places = {PurePosixPath(name).suffix: name for name in exercise.roles.solution}
        examples = {name: places.get(PurePosixPath(name).suffix) for name in exercise.roles.example}
        return {to: exercise.files[n] for n, to in examples.items() if to and n in exercise.files}

    def setup(self, exercise: Exercise) -> str | None:
        """A script that fetches what this exercise alone needs."""
        return None

    def tools(self, exercise: Exercise) -> Files:
        """A `setup.sh` and `workspace/` that make what the exercises share. Found at $TOOLS."""
        return {}

    def obstacle(self, exercise: Exercise) -> str | None:
        if self._missing:
            return f"install {' and '.join(self._missing)}"
        return None if self.count(exercise) else "it has no tests"

    @cached_property
    def _missing(self) -> list[str]:
        return [name for name in self.requires if not _installed(name)]


class Python(Language):
    tests = "*_test.py"
    switches = ((rb"(?m)^ *@unittest\.skip\(.*\n", b""),)
    one_test = rb"def test"

    def command(self, exercise: Exercise) -> str:
        return "python3 -m unittest discover -p '*_test.py'"

    def oracle(self, exercise: Exercise) -> Files:
        given = self.workspace(exercise).items()
        kept = {name: data for name, data in given if name not in exercise.roles.solution}
        return kept | {"run.sh": b"TEST_TIMEOUT=60 exec sh \"$ORACLE_KIT/python\" '*_test.py'\n"}


class Go(Language):
    requires = ("go",)
    tests = "*_test.go"
    one_test = rb"(?m)^func Test\w*\(\w+ \*testing\.T\)"
    report, reporting = "go", '-v > "$REPORTS/out"'
    untrusted = ("*_test.go", "go.work")

    def command(self, exercise: Exercise) -> str:
        return "CGO_ENABLED=0 go test ./..."

    def test_files(self, exercise: Exercise) -> Files:
        files = super().test_files(exercise).items()
        return {name: data for name, data in files if not data.startswith(b"//go:build bonus")}


class Rust(Language):
    requires = ("cargo", "rustc", "cc")
    tests = "tests/*.rs"
    switches = ((rb"(?m)^\s*#\[ignore\b.*\]", b""),)
    one_test = rb"#\[test\]"
    report, reporting = "cargo", '> "$REPORTS/out"'
    untrusted = (".cargo",)

    def command(self, exercise: Exercise) -> str:
        paths = map(PurePosixPath, self.test_files(exercise))
        targets = [f"--test={path.stem}" for path in paths if len(path.parts) == 2]
        return f"cargo test --offline --no-fail-fast {shlex.join(targets)}"

    def count(self, exercise: Exercise) -> int:
        optional = b"".join(self.test_files(exercise).values()).count(b"#[cfg(feature")
        return super().count(exercise) - optional

    def reference(self, exercise: Exercise) -> Files:
        manifest = exercise.files.get(".meta/Cargo-example.toml")
        return super().reference(exercise) | ({"Cargo.toml": manifest} if manifest else {})

    def setup(self, exercise: Exercise) -> str | None:
        """The crates of the exercise and of its reference, kept where offline builds find them."""
        manifests = [exercise.files.get(n, b"") for n in ("Cargo.toml", ".meta/Cargo-example.toml")]
        texts = [text.decode() for text in manifests if re.search(rb"dependencies\]\s+\w", text)]
        if not texts:
            return None
        steps = [
            f"mkdir -p {n}/src && touch {n}/src/lib.rs && echo {shlex.quote(text)} > {n}/Cargo.toml"
            for n, text in enumerate(texts)
        ]
        others = "".join(f" --sync {n}/Cargo.toml" for n in range(1, len(texts)))
        return "\n".join(
            [
                'cd "$(mktemp -d)"',
                *steps,
                f"cargo vendor --respect-source-config --manifest-path 0/Cargo.toml{others} \\",
                '    "$HOME/crates" > config.toml',
                'mkdir -p "$HOME/.cargo" && cp config.toml "$HOME/.cargo/"\n',
            ]
        )


class Cpp(Language):
    requires = ("g++",)
    tests = "*_test.cpp"
    switches = ((rb"#if defined\(EXERCISM_RUN_ALL_TESTS\)", b"#if 1"),)
    one_test = rb"(?m)^\s*TEST_CASE(?:_METHOD)?\("
    report, reporting = "catch", '--reporter xml --out "$REPORTS/out"'

    def command(self, exercise: Exercise) -> str:
        """The flags of the exercise's CMakeLists.txt, with Catch's slow `main` built only once."""
        sources = [name for name in exercise.roles.solution if name.endswith(".cpp")]
        files = shlex.join([*self.test_files(exercise), *sources])
        flags = "-std=c++17 -Wall -Wextra -Wpedantic -Werror -pthread"
        return f'g++ {flags} {files} "$TOOLS/tests-main.o" -o "$TMPDIR/tests" && "$TMPDIR/tests"'

    def count(self, exercise: Exercise) -> int:
        text = b"".join(self.test_files(exercise).values())
        required = text.partition(b"#if defined(EXERCISM_INCLUDE_BENCHMARK)")[0]
        return len(re.findall(self.one_test, required))

    def tools(self, exercise: Exercise) -> Files:
        catch = {n: data for n, data in exercise.visible.items() if n.startswith("test/")}
        script = b"g++ -std=c++17 -c test/tests-main.cpp\n"
        return {f"workspace/{name}": data for name, data in catch.items()} | {"setup.sh": script}

    def obstacle(self, exercise: Exercise) -> str | None:
        if reason := super().obstacle(exercise):
            return reason
        if b"find_package(Boost" in exercise.visible.get("CMakeLists.txt", b""):
            probe = [programs.find("g++").file, "-E", "-x", "c++", "-include", "boost/version.hpp"]
            if subprocess.run([*probe, "/dev/null"], capture_output=True).returncode:
                return "install Boost's headers (Debian: libboost-date-time-dev)"
        return None


class JavaScript(Language):
    requires = ("node", "npm")
    tests = "*.spec.js"
    switches = ((rb"(?m)^(\s*)x(test|it|describe)\(", rb"\1\2("),)
    one_test = rb"(?m)^\s*(?:test|it)\("
    report, reporting = "jest", '--json --outputFile "$REPORTS/out"'
    untrusted = ("jest.config.*", "babel.config.*", ".babelrc*", "__mocks__", "node_modules")
    packages = (
        "jest@29.7.0 @babel/core@7.25.2 @exercism/babel-preset-javascript@0.2.1 core-js@3.37.1"
    )

    def command(self, exercise: Exercise) -> str:
        jest = 'NODE_PATH="$TOOLS/node_modules" node "$TOOLS/node_modules/jest/bin/jest.js"'
        return f"{jest} --runTestsByPath {shlex.join(self.test_files(exercise))}"

    def tools(self, exercise: Exercise) -> Files:
        script = f"npm install --prefix . --no-audit --no-fund --ignore-scripts {self.packages}\n"
        return {"setup.sh": script.encode()}


class Java(Language):
    requires = ("java", "javac")
    tests = "src/test/java/*.java"
    switches = ((rb"(?m)^\s*@Disabled\b.*", b""),)
    one_test = rb"@Test\b"
    report, reporting = "junit", '--reports-dir "$REPORTS"'
    debian = Path("/usr/share/java")  # its jars name the further ones that they need
    debian_jars = ("junit-platform-console", "junit-jupiter-engine", "assertj-core")

    def __init__(self, jars: str | None) -> None:
        if jars is None:
            self.jars = [self.debian / f"{name}.jar" for name in self.debian_jars]
            return
        folder = Path(jars).expanduser().resolve()
        self.jars, self.mounts = sorted(folder.glob("*.jar")), (str(folder),)
        if not self.jars:
            raise BadInput(f"task.jars: {folder} holds no .jar file")

    def command(self, exercise: Exercise) -> str:
        """Without Gradle, which wants a network and a daemon."""
        jars = shlex.quote(":".join(map(str, self.jars)))
        sources = f"$(find src/main/java -name '*.java') {shlex.join(self.test_files(exercise))}"
        return (
            f'out=$(mktemp -d) && javac -encoding UTF-8 -cp {jars} -d "$out" {sources} && '
            f'java -ea -cp {jars}:"$out" org.junit.platform.console.ConsoleLauncher '
            '--disable-ansi-colors --scan-classpath "$out"'
        )

    def reference(self, exercise: Exercise) -> Files:
        answers = ".meta/src/reference/"
        files = {n: data for n, data in exercise.files.items() if n.startswith(answers)}
        return {name.replace(answers, "src/main/"): data for name, data in files.items()}

    def obstacle(self, exercise: Exercise) -> str | None:
        if reason := super().obstacle(exercise):
            return reason
        if not all(jar.exists() for jar in self.jars):
            return "install Debian's junit5 and libassertj-core-java, or give task.jars=DIR"
        gradle = exercise.visible.get("build.gradle", b"").decode()
        for library in re.findall(r"""\bimplementation ["'][^:]+:([^:]+):""", gradle):
            if not any(jar.name.startswith(f"{library}-") for jar in self.jars):
                return f"it needs the library {library} in task.jars=DIR"
        return None


def toolchains(jars: str | None) -> dict[str, Language]:
    return {
        "python": Python(),
        "go": Go(),
        "rust": Rust(),
        "cpp": Cpp(),
        "javascript": JavaScript(),
        "java": Java(jars),
    }


def _installed(program: str) -> bool:
    try:
        programs.find(program)
    except BadInput:
        return False
    return True
