"""Define one line of the doctor's answer."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from matrix.util.text import printable

State = Literal["ok", "note", "FAIL"]


class Finding(NamedTuple):
    state: State  # only FAIL makes the command exit with 1
    subject: str
    words: str  # what was found
    remedy: str = ""
    is_live_server: bool = False  # it is of a real model server, which has answered

    def __str__(self) -> str:
        lead = f"  {self.state:<5} {self.subject:<14} "
        lines = printable(f"{self.words}\n{self.remedy}").strip().splitlines()
        return lead + f"\n{'':{len(lead)}}".join(lines)


def failed(findings: Iterable[Finding]) -> bool:
    """Tell whether any finding is a fault."""
    return any(finding.state == "FAIL" for finding in findings)
