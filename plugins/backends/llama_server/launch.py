"""The command line of a llama-server that we start."""

import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from msgspec import Struct

from matrix import BadInput, unknown

Word = str | int | float

HUGGING_FACE = re.compile(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?")
SECRET_VARIABLE = re.compile("(^|_)(TOKEN|KEY|SECRET|PASSWORD)$", re.IGNORECASE)
SECRET_FLAGS = {"--api-key", "--hf-token", "-hft"}
TUNING = re.compile("LLAMA_ARG_|GGML_|(CUDA|HIP|ROCR)_VISIBLE_DEVICES")  # inherited, and recorded


class Launch(Struct, frozen=True):
    binary: str
    source: tuple[str, str]  # the flag that names the model, and its value
    args: list[str]
    env: dict[str, str]

    @classmethod
    def of(cls, model: str, binary: str, args: str | list[Word], env: dict[str, Word]) -> "Launch":
        found = shutil.which(Path(binary).expanduser())
        if found is None:
            raise BadInput(
                f"there is no program {binary!r} to serve {model}.\nInstall llama.cpp, name a "
                "build with backend.binary=PATH, or name a running server with backend.url=URL"
            )
        variables = {name: str(value) for name, value in env.items()}
        launch = cls(str(Path(found).absolute()), _source(model), _words(args), variables)
        flags = {word.partition("=")[0] for word in launch.args}
        if secrets := [*filter(SECRET_VARIABLE.search, env), *flags & SECRET_FLAGS]:
            raise BadInput(
                f"{secrets[0]} is a secret, and backend.args and backend.env are recorded.\n"
                "Export it instead (HF_TOKEN for Hugging Face): the server inherits the environment"
            )
        return launch

    @property
    def file(self) -> Path | None:
        return Path(self.source[1]) if self.source[0] == "-m" else None

    def command(self, context: int) -> list[str]:
        """Each slot gets the whole context, unless the user's flags or `env` say otherwise."""
        slots = self._flag("-np", "--parallel") or self.env.get("LLAMA_ARG_N_PARALLEL", "")
        defaults = [] if slots else ["-np", "1"]
        if not (self._flag("-c", "--ctx-size") or self.env.get("LLAMA_ARG_CTX_SIZE")):
            defaults += ["-c", str(context * (int(slots) if slots.isdecimal() else 1))]
        return [self.binary, *self.source, *defaults, *self.args]

    def record(self, context: int) -> dict[str, Any]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if TUNING.match(name) and not SECRET_VARIABLE.search(name)
        }
        binary, *args = self.command(context)
        return {"binary": binary, "args": args, "env": inherited | self.env}

    def _flag(self, *names: str) -> str:
        values = zip(self.args, self.args[1:], strict=False)
        return next((value for name, value in reversed(list(values)) if name in names), "")


def names_a_source(model: str) -> bool:
    """Whether the model is a file or on Hugging Face, and not a running server's name for it."""
    return "/" in model or (model.endswith(".gguf") and Path(model).is_file())


def _source(model: str) -> tuple[str, str]:
    file = Path(model).expanduser()
    if file.is_file():
        with file.open("rb") as stream:
            if stream.read(4) != b"GGUF":
                raise BadInput(f"{model} is not a GGUF file")
        return "-m", str(file.absolute())
    if HUGGING_FACE.fullmatch(model) and not model.endswith(".gguf"):
        return "-hf", model
    if beside := [str(other) for other in file.parent.glob("*.gguf")]:
        raise unknown("model file", model, beside)
    raise BadInput(f"{model} is neither a GGUF file nor a Hugging Face name, OWNER/REPO[:QUANT]")


def _words(args: str | list[Word]) -> list[str]:
    try:
        return shlex.split(args) if isinstance(args, str) else [str(word) for word in args]
    except ValueError as error:
        raise BadInput(f"backend.args: {error}") from None
