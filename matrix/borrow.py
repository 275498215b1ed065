"""One model for a while, outside a sweep's batches."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from matrix import registry
from matrix.locks import holding
from matrix.plan.settings import servers
from matrix.types.backend import Model
from matrix.types.settings import Role


@asynccontextmanager
async def borrowed(role: Role, holder: str) -> AsyncIterator[Model]:
    """On its first server, and under that server's lock: a load could evict a sweep's model."""
    backend = registry.backends.build(servers(role.backend)[0])
    await backend.identify(role.model)  # a missing model is told before any wait
    async with AsyncExitStack() as stack:
        if address := backend.address(role.model):
            await stack.enter_async_context(holding(address, holder))
        yield await stack.enter_async_context(backend.load(role.model, role.context))
