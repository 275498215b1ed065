"""The six languages."""

from .cpp import Cpp
from .go import Go
from .java import Java
from .javascript import JavaScript
from .language import Language
from .python import Python
from .rust import Rust

__all__ = ["Language", "toolchains"]


def toolchains(jars: str | None) -> dict[str, Language]:
    return {
        "python": Python(),
        "go": Go(),
        "rust": Rust(),
        "cpp": Cpp(),
        "javascript": JavaScript(),
        "java": Java(jars),
    }
