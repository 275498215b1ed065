"""Java, under JUnit's console launcher."""

import re
import shlex
import zipfile
from pathlib import Path

from matrix import BadInput

from ..exercise import Exercise, Files
from .language import Language

GRIDS = "org/assertj/core/api/Array2DAssert.class"  # not yet in Debian 12's AssertJ


class Java(Language):
    requires = ("java", "javac")
    tests = "src/test/java/*.java"
    switches = ((rb"(?m)^\s*@Disabled\b.*", b""),)
    one_test = rb"@Test\b"
    report, reporting = "junit", '--reports-dir "$REPORTS"'
    debian = Path("/usr/share/java")  # its jars name the further ones that they need
    debian_jars = (
        "junit-platform-console",
        "junit-platform-reporting",
        "junit-jupiter-engine",
        "assertj-core",
    )

    def __init__(self, jars: str | None) -> None:
        if jars is None:
            self.jars = [self.debian / f"{name}.jar" for name in self.debian_jars]
            return
        folder = Path(jars).expanduser().resolve()
        self.jars, self.mounts = sorted(folder.glob("*.jar")), (str(folder),)
        if not self.jars or not all(map(zipfile.is_zipfile, self.jars)):
            raise BadInput(f"task.jars: {folder} must hold .jar files, all of them whole")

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
        compares_grids = b".hasDimensions(" in b"".join(self.test_files(exercise).values())
        if compares_grids and not any(zipfile.Path(jar, GRIDS).exists() for jar in self.jars):
            return "it needs a newer AssertJ in task.jars=DIR"
        return None
