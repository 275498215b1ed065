"""Run any program that the config describes as a client."""

import re
from functools import partial
from pathlib import Path

from matrix import BadInput, Client, Installed, Launch, Scene, Shell
from matrix.util.cache import per_run
from matrix.util.live_files import LiveFiles
from matrix.util.programs import base_python, check_installed, check_shareable, fingerprint

from .common import API_KEY

PLACEHOLDER = re.compile(r"\{(url|model|prompt|prompt_file|context|output_tokens)\}")
HOST_FILE = re.compile(r"/(?!dev/|proc/)[^\n]{1,255}\Z")
PROMPT_FILE = "prompt.md"
MAX_ARGUMENT_BYTES = 128 * 1024 - 1  # bytes that Linux allows one argument or variable
DEFAULT_ENV = {
    "OPENAI_BASE_URL": "{url}/v1",
    "OPENAI_API_BASE": "{url}/v1",
    "OPENAI_API_KEY": API_KEY,
    "OPENAI_MODEL": "{model}",
    "ANTHROPIC_BASE_URL": "{url}",
    "ANTHROPIC_API_KEY": API_KEY,
    "ANTHROPIC_MODEL": "{model}",
    "OLLAMA_HOST": "{url}",
    "MATRIX_URL": "{url}",
    "MATRIX_MODEL": "{model}",
    "MATRIX_PROMPT_FILE": "{prompt_file}",
    "MATRIX_CONTEXT": "{context}",
    "MATRIX_OUTPUT_TOKENS": "{output_tokens}",
}


class Command(Client):
    """Any program, from `client.argv`. It gets the prompt on stdin.

    Its last reply from the model is the answer, and the workspace is graded as it leaves it. Every
    request counts as a turn, and `tool_errors` is NULL.

    It finds the gateway in `MATRIX_URL`, `OPENAI_BASE_URL`, `OPENAI_API_BASE`, `ANTHROPIC_BASE_URL`
    and `OLLAMA_HOST`, and the model's name in `MATRIX_MODEL`, `OPENAI_MODEL` and `ANTHROPIC_MODEL`.
    The API keys are dummies.

    The placeholders are `{url}`, `{model}`, `{prompt}`, `{prompt_file}`, `{context}` and
    `{output_tokens}`. Each is also a variable, such as `MATRIX_PROMPT_FILE`. `{prompt}` holds at
    most 128 KiB.
    """

    name = "command"
    needs_tools = False  # unknown, so every request is a turn
    shell = Shell("shell")

    # The command, with placeholders. A word that starts with `./`, `../` or `~/`, or is a file's
    # absolute path, names a file of yours, which is mounted with its virtual environment.
    argv: list[str]
    env: dict[str, str] = {}  # further variables, which may hold placeholders too
    # Further files and folders, read-only at the same path. One that holds your home, the results
    # or a battery is refused.
    mounts: list[str] = []
    programs: list[str] = []  # what it needs on the PATH, besides the first word of `argv`

    def install(self) -> Installed:
        if not self.argv:
            raise BadInput("client=command needs a program: client.argv=[python3,./agent.py]")
        by_name = [] if "/" in self.argv[0] else [self.argv[0]]
        files = _live_files(*self._mounted_paths())
        programs = check_installed(*by_name, *self.programs)
        live_files = (files,) if files.roots else ()
        return Installed(f"own-{files.digest}", programs=programs, live_files=live_files)

    def launch(self, scene: Scene) -> Launch:
        mounted = self._mounted_paths()
        for path in [*mounted, *filter(None, map(base_python, mounted))]:
            scene.jail.mount(path, str(path))
        values = {
            "url": scene.jail.url,
            "model": scene.model(),
            "prompt": scene.task.prompt,
            "prompt_file": f"{scene.jail.home.inside}/{PROMPT_FILE}",
            "context": str(scene.context),
            "output_tokens": str(scene.limits.output_tokens),
        }

        def fill_in(text: str) -> str:
            text = PLACEHOLDER.sub(lambda match: values[match[1]], text)
            if len(text.encode()) > MAX_ARGUMENT_BYTES:
                raise BadInput("the prompt is too long for {prompt}; use {prompt_file} or stdin")
            return text

        prompt_fits = len(f"MATRIX_PROMPT={scene.task.prompt}".encode()) <= MAX_ARGUMENT_BYTES
        env = DEFAULT_ENV | ({"MATRIX_PROMPT": "{prompt}"} if prompt_fits else {}) | self.env
        # The jail would expand $HOME in a variable, so `env` sets those that hold the prompt.
        verbatim = [f"{name}={env.pop(name)}" for name in list(env) if "{prompt}" in env[name]]
        own_files = self._own_files()
        return Launch(
            [str(own_files.get(word) or fill_in(word)) for word in ["env", *verbatim, *self.argv]],
            env={name: fill_in(value) for name, value in env.items()},
            stdin=scene.task.prompt,
            files={PROMPT_FILE: scene.task.prompt},
        )

    def _own_files(self) -> dict[str, Path]:
        """Return the words of `argv` that name the user's own files, each with its path."""
        words = [word for word in self.argv if word.startswith(("./", "../", "~/"))]
        words += [word for word in self.argv if HOST_FILE.match(word) and Path(word).is_file()]
        words += [word for word in self.argv[:1] if "/" in word]
        return {word: _host_path(word) for word in words}

    def _mounted_paths(self) -> list[Path]:
        """Return the paths to mount. A program in a virtual environment needs all of that."""
        named = [
            path.parent.parent if base_python(path.parent.parent) else path
            for path in self._own_files().values()
        ]
        return [check_shareable(path) for path in sorted({*named, *map(_host_path, self.mounts)})]


@per_run
def _live_files(*roots: Path) -> LiveFiles:
    return LiveFiles(roots, partial(fingerprint, *roots))


def _host_path(word: str) -> Path:
    return _resolve(Path(word).expanduser().absolute(), word)


@per_run  # so that a link to a folder which is pointed elsewhere has no effect on a run
def _resolve(path: Path, word: str) -> Path:
    """Resolve a path. Keep a link to a file, as a virtual environment's `python` is one."""
    if not path.exists():
        raise BadInput(f"client=command: {word} does not exist")
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name
