"""The loop's four tools. All of them act through the jailed shell, and none on the host."""

from shlex import quote
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from matrix import Call, Jail, Tool

from .shell import KEPT_BYTES, JailedShell

SHOWN_CHARS = 24_000
Text = Annotated[str, Meta(pattern=r"^[^\x00]*$")]
Line = Annotated[int, Meta(ge=1)]


class ToolFailed(Exception):
    pass


class Run(Struct):
    """Run a bash command in the working directory."""

    command: Text

    async def do(self, shell: JailedShell) -> str:
        code, output = await shell.run(self.command)
        text = _shortened(output.decode(errors="replace"))
        return f"{text.rstrip()}\n[exit code {code}]".lstrip() if code else text or "(no output)"


class Read(Struct):
    """Read a text file, or `limit` lines of it from line `offset`."""

    path: Text
    offset: Line = 1
    limit: Line = 2000

    async def do(self, shell: JailedShell) -> str:
        lines = f"{self.offset},{self.offset + self.limit - 1}p"
        text = await _must(shell, f"sed -n {lines} < {quote(self.path)}")
        return _shortened(text.decode(errors="replace")) or "(no lines)"


class Write(Struct):
    """Write a file, and make its folder if need be."""

    path: Text
    content: Text

    async def do(self, shell: JailedShell) -> str:
        path = quote(self.path)
        folder = f'mkdir -p -- "$(dirname -- {path})"'
        await _must(
            shell, f"{folder} && cat > {path}", self.content.encode(errors="surrogateescape")
        )
        return f"Wrote {self.path}"


class Edit(Struct):
    """Replace `old`, which must occur exactly once in the file, with `new`."""

    path: Text
    old: Text
    new: Text

    async def do(self, shell: JailedShell) -> str:
        data = await _must(shell, f"cat < {quote(self.path)}")
        if len(data) >= KEPT_BYTES // 2 or b"\0" in data:
            raise ToolFailed(f"{self.path} is too large to edit, or is not text")
        text = data.decode(errors="surrogateescape")
        if (found := text.count(self.old)) != 1:
            raise ToolFailed(f"`old` occurs {found} times in {self.path}, not once")
        await Write(self.path, text.replace(self.old, self.new)).do(shell)
        return f"Edited {self.path}"


ACTIONS: dict[str, type[Run | Read | Write | Edit]] = {
    "shell": Run,
    "read": Read,
    "write": Write,
    "edit": Edit,
}


def _tool(name: str, action: type[Struct]) -> Tool:
    fields = msgspec.structs.fields(action)
    types = {
        field.name: {"type": "integer" if field.type is Line else "string"} for field in fields
    }
    required = [field.name for field in fields if field.required]
    schema = {"type": "object", "properties": types, "required": required}
    return Tool(name, action.__doc__ or "", schema)


TOOLS = tuple(_tool(name, action) for name, action in ACTIONS.items())


class Toolbox:
    def __init__(self, jail: Jail) -> None:
        self._shell = JailedShell(jail)

    async def __aenter__(self) -> Self:
        await self._shell.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._shell.close()

    async def use(self, call: Call) -> str:
        if call.name not in ACTIONS:
            return f"Error: there is no tool {call.name!r}; there are {', '.join(ACTIONS)}"
        try:
            action = msgspec.json.decode(call.arguments, type=ACTIONS[call.name], strict=False)
            return await action.do(self._shell)
        except msgspec.DecodeError as error:
            return f"Error: bad arguments for {call.name}: {error}"
        except ToolFailed as error:
            return f"Error: {error}"


async def _must(shell: JailedShell, command: str, stdin: bytes = b"") -> bytes:
    code, output = await shell.run(command, stdin)
    if code:
        raise ToolFailed(_shortened(output.decode(errors="replace")).strip())
    return output


def _shortened(text: str) -> str:
    if len(text) <= SHOWN_CHARS:
        return text
    half = SHOWN_CHARS // 2
    return f"{text[:half]}\n[the middle is left out]\n{text[-half:]}"
