"""Copy a project's doctests into hidden test files.

Run in place, they would be the agent's to edit. pytest takes each `test*.txt` for a doctest, and
gives it the same fixtures and flags as the original in that folder.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from matrix.suite.change import Change, parse_python, read_source

GLOB_OPTION = re.compile(r"""--doctest-glob[ =]["']?([^\s"']+)""")
EXAMPLE = ">>>"
# The examples in a docstring can use all the names of its module.
IMPORT_NAMES = ">>> globals().update(vars(__import__('importlib').import_module({!r})))\n\n"

Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def hidden_files(change: Change, options: str) -> dict[str, bytes]:
    """Return a file for each doctest of the parent commit that these pytest options turn on."""
    globs = GLOB_OPTION.findall(options) + ["*.py"] * ("--doctest-modules" in options)
    files = {
        str(path.with_name(f"test_doctest_{name}.txt")): text.encode(errors="backslashreplace")
        for path in map(PurePosixPath, change.files)
        if any(map(path.match, globs))
        for name, text in _doctests(change, path)
    }
    return {name: files[name] for name in sorted(files.keys() - change.files)}


def _doctests(change: Change, path: PurePosixPath) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each doctest in a file. A document is a single one."""
    source = read_source(change.before / path)
    if EXAMPLE not in source:
        return
    if path.suffix != ".py":
        yield path.name, source
    elif tree := parse_python(source):
        module = _module_name(change, path)
        for name, docstring in _docstrings(tree, module):
            if EXAMPLE in docstring:
                yield name, f"{IMPORT_NAMES.format(module)}{docstring}\n"


def _module_name(change: Change, path: PurePosixPath) -> str:
    """Return the name by which a file is imported, from the outermost package around it."""
    packages = [
        folder for folder in path.parents[:-1] if (change.before / folder / "__init__.py").exists()
    ]
    top = packages[-1] if packages else path
    return ".".join(path.relative_to(top.parent).with_suffix("").parts).removesuffix(".__init__")


def _docstrings(node: ast.Module | Definition, name: str) -> Iterator[tuple[str, str]]:
    """Yield the dotted name and the docstring of a node, and of each definition in it."""
    yield name, ast.get_docstring(node) or ""
    for child in _definitions(node):
        yield from _docstrings(child, f"{name}.{child.name}")


def _definitions(node: ast.AST) -> Iterator[Definition]:
    """Yield the classes and functions directly in a node, also those under an `if` or a `try`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield child
        elif not isinstance(child, ast.expr):
            yield from _definitions(child)
