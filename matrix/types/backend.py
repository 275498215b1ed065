"""A model server, and a model loaded on it."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from typing import Any, ClassVar

from msgspec import Struct

from matrix.types.chat import Decoding, Reply, Request
from matrix.types.client import Client
from matrix.types.draft import Draft
from matrix.types.plugin import Plugin
from matrix.types.record import ModelFacts, Purpose
from matrix.types.settings import RoleName
from matrix.types.task import Task


class Origin(Struct, frozen=True):
    """Where a request comes from. Only simulated models may look at it."""

    task: Task
    client: Client
    workspace: str
    repeat: int
    role: RoleName = "agent"
    purpose: Purpose = "turn"
    memory: dict[str, Any] = {}  # lasts for one attempt


class Model(ABC):
    """A loaded model."""

    facts: ModelFacts
    takes_seed: bool = True  # it may be sent a seed that the user did not pin

    @abstractmethod
    async def chat(self, request: Request, draft: Draft, origin: Origin | None = None) -> None:
        """Stream one reply into the draft, and set its finish unless the stream was dropped.

        The server's faults are raised as Refusal. What the model caused is a finish instead.
        """

    async def ask(self, request: Request) -> Reply:
        """One whole reply, outside any cell. Raises Refusal."""
        draft = Draft()
        await self.chat(request, draft)
        draft.require_finish()
        return draft.reply()

    async def recover(self) -> None:
        """Mend whatever a malformed reply broke in the server. It is not on the cell's clock."""
        return

    async def ignored(self, decoding: Decoding) -> dict[str, str]:
        """The pinned settings that do not take effect, each with how we know."""
        return {}

    async def healthy(self) -> bool:
        return True

    async def resident(self) -> bool:
        """Whether it is still loaded. False only where the server says so."""
        return True

    async def vram_mb(self) -> float | None:
        """GPU memory in use now."""
        return None

    async def tokenize(self, text: str) -> list[str] | None:
        """The pieces of the text, where the server can tell."""
        return None


class Backend(Plugin):
    simulated: ClassVar[bool] = False

    def address(self, model: str) -> str | None:
        """The server that holds this model: one spelling per server, and no credentials.

        It is locked and recorded. None means that there is no server to share.
        """
        return None

    async def models(self) -> list[str] | None:
        """What the server has, or None if it cannot tell. Raises BadInput if it is down."""
        return None

    async def identify(self, model: str) -> str | None:
        """The model's digest, where known without a load. Raises BadInput if it is not there."""
        return None

    def load(self, model: str, context: int) -> AbstractAsyncContextManager[Model]:
        """Load the model, and afterwards leave the server as it was found. Raises Refusal."""
        raise NotImplementedError
