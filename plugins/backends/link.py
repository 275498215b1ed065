"""All HTTP to model servers. Every fault leaves here as a Refusal, without secrets."""

import re
import time
from base64 import b64encode
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.request import getproxies, proxy_bypass

import httpx
import msgspec
from httpx_aiohttp import AiohttpTransport

from matrix import Refusal

from .address import Address
from .faults import Answered, Unreachable, kind_of, words

T = TypeVar("T")

CONNECT_S = 10
INSPECT_S = 60  # for routes that run no model. A reply has no limit here: the cell has the clock
LINE_BYTES = 64 * 2**20


class Link:
    """Connections to one server. It drives httpx's transport: a client would double the cost."""

    def __init__(self, address: Address, key: str | None, reuse: bool) -> None:
        self.address = address
        self.reuse = reuse  # whether a connection may carry a second request
        self._headers = httpx.Headers({"Content-Type": "application/json", "User-Agent": "matrix"})
        self._secrets: list[str] = []
        if address.login:
            basic = b64encode(":".join(address.login).encode()).decode()
            self._headers["Authorization"] = f"Basic {basic}"
            self._secrets += [basic, address.login[1] or address.login[0]]
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
            self._secrets.append(key)
        self._urls: dict[str, httpx.URL] = {}
        proxy = _proxy(address)
        self._route = f"{address} through the proxy that is set" if proxy else str(address)
        # httpx's own transport costs three times as much a request, and ten times a chunk.
        self._transport = AiohttpTransport(
            verify=address.scheme == "https",  # loading certificates takes 20 ms or more
            proxy=httpx.Proxy(proxy) if proxy else None,
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
        )

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def ask(
        self, path: str, shape: type[T], body: Any = None, patience_s: float | None = INSPECT_S
    ) -> T:
        """GET a route, or POST the body to it."""
        async with self._open(path, body, patience_s) as response:
            return msgspec.json.decode(await response.aread(), type=shape)

    async def peek(self, path: str, shape: type[T], body: Any = None) -> T | None:
        """The same for a route that this server may lack."""
        try:
            return await self.ask(path, shape, body)
        except Refusal as refusal:
            if isinstance(refusal, Unreachable):
                raise
            return None

    async def answers(self, path: str) -> bool:
        """Whether the server is up. It need not know the route."""
        try:
            async with self._open(path, None, CONNECT_S):
                return True
        except Refusal as refusal:
            return isinstance(refusal, Answered) and (refusal.status < 500 or refusal.status == 501)

    async def stream(self, path: str, body: Any, read: Callable[[bytes], None]) -> bool:
        """Hand over each line as it arrives. Returns whether the server marked the body's end."""
        async with self._open(path, body, None) as response:
            assert isinstance(response.stream, httpx.AsyncByteStream)
            rest = b""
            async for data in response.stream:
                *lines, rest = (rest + data).split(b"\n")
                for line in lines:
                    if line:
                        read(line)
                if len(rest) > LINE_BYTES:
                    raise Refusal("server", f"a line of the reply is over {LINE_BYTES >> 20} MiB")
            if rest:
                read(rest)
            return "transfer-encoding" in response.headers or "content-length" in response.headers

    def scrub(self, text: str) -> str:
        for secret in filter(None, self._secrets):
            # A short dummy key such as "x" must not eat the words around it.
            whole = re.escape(secret) if secret[7:] else rf"\b{re.escape(secret)}\b"
            text = re.sub(whole, "***", text)
        return text

    @asynccontextmanager
    async def _open(
        self, path: str, body: Any, patience_s: float | None
    ) -> AsyncIterator[httpx.Response]:
        if path not in self._urls:
            self._urls[path] = httpx.URL(self.address.root + path)
        request = httpx.Request(
            "GET" if body is None else "POST",
            self._urls[path],
            headers=self._headers,
            # Given `content`, httpx would work out headers that the transport sets anyway.
            stream=httpx.ByteStream(b"" if body is None else msgspec.json.encode(body)),
            extensions={"timeout": {"connect": CONNECT_S, "read": patience_s}},
        )
        request.read()
        if not self.reuse:
            request.headers["Connection"] = "close"
        try:
            response = await self._transport.handle_async_request(request)
            try:
                if not response.is_success:
                    raise await self._failure(response)
                yield response
            finally:
                await response.aclose()  # before the end of a reply, this stops the model
        except (httpx.RequestError, OSError) as error:
            why = self.scrub(_in_words(error))
            raise Unreachable("server", f"no answer from {self._route}: {why}") from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            why = f"{self.address} answered {path} in a form that is not its own: {error}"
            raise Refusal("server", self.scrub(why)) from None

    async def _failure(self, response: httpx.Response) -> Answered:
        status, raw = response.status_code, (await response.aread()).decode(errors="replace")
        said = self.scrub(words(raw) or response.headers.get("location", response.reason_phrase))
        return Answered(kind_of(status, raw), status, said, _wait_s(response.headers))


def _proxy(address: Address) -> str | None:
    if address.is_loopback or proxy_bypass(f"{address.host}:{address.port}"):
        return None
    proxy = getproxies().get(address.scheme) or getproxies().get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _in_words(error: Exception) -> str:
    """aiohttp buries the system's reason in a text full of its own objects."""
    cause = getattr(error.__cause__, "os_error", error)
    if isinstance(cause, ConnectionRefusedError):
        return "the connection was refused"
    return str(cause) or type(cause).__name__


def _wait_s(headers: httpx.Headers) -> float | None:
    """Retry-After is a number of seconds, or a date."""
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    with suppress(ValueError):
        return float(max(0, parsedate_to_datetime(value).timestamp() - time.time()))
    return None
