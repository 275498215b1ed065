"""What the backends that speak HTTP have in common."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING, ClassVar

from matrix import Backend, BadInput, Refusal

from .address import Address
from .faults import Answered, Unreachable

if TYPE_CHECKING:
    from .link import Link


log = logging.getLogger(__name__)

TIDY_S = 120


class Served(Backend):
    url: str | None = None
    api_key_env: str | None = None  # the name of the variable that holds the key

    usual_port: ClassVar[int]
    how_to_start: ClassVar[str]
    reuses_connections: ClassVar[bool] = True

    def where(self) -> Address:
        return Address.parse(self.url or "127.0.0.1", self.usual_port)

    def address(self, model: str) -> str:
        return str(self.where())

    def connect(self) -> aclosing[Link]:
        return connect(self.where(), self._key(), self.reuses_connections)

    @asynccontextmanager
    async def planning(self) -> AsyncIterator[Link]:
        """A link for the checks before a sweep, where any fault is the user's to mend."""
        try:
            async with self.connect() as link:
                yield link
        except Unreachable as fault:
            remedy = f"{self.how_to_start}, or name another with backend.url=URL"
            raise BadInput(f"backend {self.name}: {fault}\n{remedy}") from None
        except Refusal as fault:
            remedy = f"Is it a server of this kind, and ready? If not: {self.how_to_start}"
            if isinstance(fault, Answered) and fault.status in (401, 403):
                remedy = "Put a valid key in a variable, and name it: backend.api_key_env=NAME"
            said = " ".join(fault.message.split())[:200]
            raise BadInput(f"backend {self.name} at {self.where()}: {said}\n{remedy}") from None

    def _key(self) -> str | None:
        if self.api_key_env is None:
            return None
        key = os.environ.get(self.api_key_env, "").strip()
        if not key and not re.fullmatch("[A-Z_][A-Z0-9_]*", self.api_key_env):
            # Most likely the key itself, so it is not shown.
            raise BadInput(
                "backend.api_key_env takes the name of a variable that is set, not a key"
            )
        if not key:
            raise BadInput(f"backend.api_key_env names {self.api_key_env}, which is not set")
        if not re.fullmatch("[ -~]+", key):
            raise BadInput(f"the key in {self.api_key_env} has characters that HTTP cannot carry")
        return key


def connect(address: Address, key: str | None, reuse: bool) -> aclosing[Link]:
    # Where click is installed, httpx would load its own command line too, for 70 ms and 10 MiB.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from .link import Link  # httpx takes 0.1 s to import

    try:
        return aclosing(Link(address, key, reuse))
    except (ImportError, ValueError):
        raise BadInput(
            f"the proxy that is set cannot be used; set NO_PROXY={address.host}"
        ) from None


@asynccontextmanager
async def tidying(undo: Callable[[], Awaitable[None]], what: str) -> AsyncIterator[None]:
    """Undo a load, also after Ctrl-C. A server that has gone must not hide why the batch ended."""
    try:
        yield
    finally:
        try:
            await asyncio.wait_for(undo(), TIDY_S)
        except (Refusal, TimeoutError) as fault:
            log.warning("could not %s: %s", what, str(fault) or "the server took too long")
