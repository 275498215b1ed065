"""JavaScript, under Jest."""

import shlex

from ..exercise import Exercise, Files
from .language import Language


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
        files = shlex.join(self.test_files(exercise))
        # Within Jest's usual 5 s, a right answer with many threads fails on a busy machine.
        return f"{jest} --testTimeout=60000 --runTestsByPath {files}"

    def tools(self, exercise: Exercise) -> Files:
        script = f"npm install --prefix . --no-audit --no-fund --ignore-scripts {self.packages}\n"
        return {"setup.sh": script.encode()}
