"""Files of JSON lines that survive a kill or a full disk in mid-write."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


def append(path: Path, record: object) -> None:
    with path.open("a+b") as file:
        if (size := file.tell()) and os.pread(file.fileno(), 1, size - 1) != b"\n":
            file.truncate(path.read_bytes().rfind(b"\n") + 1)  # a torn line must not swallow this
        file.write(msgspec.json.encode(record) + b"\n")


def read(path: Path, decoder: msgspec.json.Decoder[T]) -> list[T]:
    """Every whole line. A missing file has none."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return []
    return decoder.decode_lines(data[: data.rfind(b"\n") + 1])


def replace(path: Path, record: object) -> None:
    """Write one JSON file, so that readers see all of the old or all of the new."""
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(msgspec.json.encode(record))
    draft.replace(path)
