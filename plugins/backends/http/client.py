"""Parse a model server's address, and send HTTP requests to it.

Every failure is raised as a Refusal whose message holds no key or password. httpx is imported
only when a client is made, since it takes 0.1 s and most commands never talk to a server.
"""

from __future__ import annotations

import re
import sys
import time
from base64 import b64encode
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from matrix import BadInput, Refusal
from matrix.types.chat import CONNECTION_BROKE
from matrix.util import credentials
from matrix.util.back_off import RATE_LIMIT_WAIT_S

from .errors import ConnectionBroke, ConnectionFailed, ErrorResponse, classify, extract_message

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")

CONNECT_TIMEOUT_S = 10
READ_TIMEOUT_S = 60  # for routes that run no model. A reply is limited by its cell's clock instead
STALE_WITHIN_S = 1  # a connection that the server had closed already fails as soon as this
MAX_LINE_BYTES = 64 * 2**20
HEADERS = {
    "Accept": "*/*",
    "Connection": "keep-alive",
    "Content-Type": "application/json",
    "User-Agent": "matrix",
}
SCHEME_PORTS = {"http": 80, "https": 443}


class HttpClient:
    """Requests to one server, with its key or login. Use it in `async with`."""

    def __init__(self, address: Address, api_key: str | None, keep_alive: bool) -> None:
        # httpx goes without its command line if that cannot be imported, which halves its start.
        sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
        import httpx
        from httpx_aiohttp import AiohttpTransport

        self.address = address
        self._secrets = [api_key, *_login_secrets(address.login)]
        self._urls: dict[str, httpx.URL] = {}  # parsed once for each path
        proxy = _proxy_url(address)
        self._target = f"{address} through the proxy that is set" if proxy else str(address)
        try:
            # httpx's default transport takes several times the CPU, for a request and for a chunk.
            self._transport = AiohttpTransport(
                verify=address.scheme == "https",  # loading certificates takes 20 ms or more
                proxy=httpx.Proxy(proxy) if proxy else None,
                limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
            )
        except (httpx.InvalidURL, ValueError):
            raise BadInput(
                f"the proxy that is set cannot be used; set NO_PROXY={address.host}"
            ) from None
        # An `httpx.AsyncClient` would add only cookies and redirects, and neither is wanted. Nor is
        # compression, which would delay a stream.
        self._headers = httpx.Headers(HEADERS)
        if api_key:
            self._headers["Authorization"] = f"Bearer {api_key}"
        elif address.login:
            self._headers["Authorization"] = f"Basic {_encode_login(address.login)}"
        if not keep_alive:
            self.disable_keep_alive()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.aclose()

    def disable_keep_alive(self) -> None:
        """Use a new connection for each request from now on."""
        self._headers["Connection"] = "close"

    async def fetch(
        self, path: str, shape: type[T], body: Any = None, timeout_s: float | None = READ_TIMEOUT_S
    ) -> T:
        """Send a GET, or a POST if there is a body, and decode the JSON response as `shape`."""
        async with self._request(path, body, timeout_s) as response:
            return msgspec.json.decode(await response.aread(), type=shape)

    async def fetch_optional(self, path: str, shape: type[T], body: Any = None) -> T | None:
        """Fetch a route that the server may lack. Return None for an error or another shape."""
        try:
            return await self.fetch(path, shape, body)
        except ConnectionFailed:
            raise
        except Refusal:
            return None

    async def is_up(self, path: str) -> bool:
        """Check that the server responds without an error of its own. It may lack the route."""
        try:
            async with self._request(path, None, CONNECT_TIMEOUT_S):
                return True
        except ErrorResponse as error:
            return error.status < 500 or error.status == 501
        except Refusal:
            return False

    async def stream_lines(self, path: str, body: Any, on_line: Callable[[bytes], None]) -> bool:
        """Post the body, and pass each non-empty line of the response to `on_line` as it arrives.

        Return whether the end of the response is certain. Without a length or chunked encoding,
        a dropped connection looks the same as the end.
        """
        async with self._request(path, body, None) as response:
            # Not `aiter_lines`: it also splits at U+2028 and U+0085, which JSON strings may hold.
            partial_line = bytearray()
            async for data in response.aiter_raw():
                *lines, tail = data.split(b"\n")
                if lines and partial_line:
                    lines[0] = b"".join((partial_line, lines[0]))
                    partial_line.clear()
                for line in lines:
                    if line:
                        on_line(line)
                partial_line += tail
                if len(partial_line) > MAX_LINE_BYTES:
                    limit = f"{MAX_LINE_BYTES >> 20} MiB"
                    raise Refusal("server", f"a line of the reply is over {limit}")
            if partial_line:
                on_line(bytes(partial_line))
            return "transfer-encoding" in response.headers or "content-length" in response.headers

    def error_in_stream(self, data: bytes) -> ErrorResponse:
        """Return the exception for an error that the server sent as part of a streamed reply."""
        body = data.decode(errors="replace")
        return ErrorResponse(classify(200, body), 200, self.redact(extract_message(body)))

    def redact(self, text: str) -> str:
        """Replace this client's key and password in the text with `***`."""
        for secret in filter(None, self._secrets):
            # A short dummy key such as "x" is replaced only where it is a whole word.
            pattern = re.escape(secret) if len(secret) >= 8 else rf"\b{re.escape(secret)}\b"
            text = re.sub(pattern, "***", text)
        return text

    @asynccontextmanager
    async def _request(
        self, path: str, body: Any, timeout_s: float | None
    ) -> AsyncIterator[httpx.Response]:
        """Yield a successful response, unread. Raise any failure, in the block too, as a Refusal.

        Leaving the block early closes the connection, which makes the server stop generating.
        """
        import httpx

        if path not in self._urls:
            self._urls[path] = httpx.URL(self.address.base_url + path)
        request = httpx.Request(
            "GET" if body is None else "POST",
            self._urls[path],
            headers=self._headers,
            # Given `content`, httpx would work out headers that the transport sets anyway.
            stream=httpx.ByteStream(b"" if body is None else msgspec.json.encode(body)),
            extensions={"timeout": {"connect": CONNECT_TIMEOUT_S, "read": timeout_s}},
        )
        request.read()
        start, response = time.monotonic(), None
        try:
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                if not response.is_success:
                    raise await self._error_response(response)
                yield response
        except (httpx.RequestError, OSError) as error:
            is_immediate = response is None and time.monotonic() - start <= STALE_WITHIN_S
            if body is not None and self._was_taken(request, response, error, is_immediate):
                # The system's reason stays out: it would match the wordings of an outage.
                reason = f"the connection to {self._target} {CONNECTION_BROKE}"
                broke = ConnectionBroke("server", reason)
                broke.is_immediate = is_immediate
                raise broke from None
            reason = self.redact(_describe(error))
            raise ConnectionFailed("server", f"no answer from {self._target}: {reason}") from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            reason = f"{self.address} answered {path} in a form that is not its own: {error}"
            raise Refusal("server", self.redact(reason)) from None

    def _was_taken(
        self,
        request: httpx.Request,
        response: httpx.Response | None,
        error: Exception,
        is_immediate: bool,
    ) -> bool:
        """Check whether the server can have worked on a request whose connection failed.

        A connection that was kept open, and that the server has closed since, looks like a crash at
        once. It gets that excuse only once: from then on no connection is kept.
        """
        import aiohttp
        import httpx

        if response is not None:
            return response.is_success
        never_connected = isinstance(error.__cause__, aiohttp.ClientConnectorError)
        if never_connected or isinstance(error, httpx.TimeoutException | httpx.ProxyError):
            return False
        if request.headers["Connection"] == "close" or not is_immediate:
            return True
        self.disable_keep_alive()
        return False

    async def _error_response(self, response: httpx.Response) -> ErrorResponse:
        status, body = response.status_code, (await response.aread()).decode(errors="replace")
        detail = extract_message(body) or response.headers.get("location", response.reason_phrase)
        retry_after_s = _parse_retry_after(response.headers.get("retry-after", ""))
        if status == 429 and retry_after_s is None:
            retry_after_s = RATE_LIMIT_WAIT_S
        return ErrorResponse(classify(status, body), status, self.redact(detail), retry_after_s)


class Address(Struct, frozen=True):
    """A server's URL, in parts. Its `str` is the same however the user spelled the URL."""

    scheme: str
    host: str
    port: int
    path: str  # as given, without a final slash or chat route
    login: tuple[str, str] | None  # user name and password

    @classmethod
    def parse(cls, url: str, default_port: int) -> Address:
        """Parse a URL or a host. As in OLLAMA_HOST, `default_port` applies only with no scheme."""
        url = credentials.hide(url.strip().strip("\"'"))
        invalid = BadInput(f"{url!r} is not a server's URL, such as http://HOST:{default_port}")
        has_scheme = "://" in url
        host = f"[{url}]" if re.fullmatch("[0-9a-f]*(:[0-9a-f]*){2,}", url) else url  # bare IPv6
        try:
            parts = urlsplit(url if has_scheme else f"http://{host}")
            port = parts.port or (SCHEME_PORTS[parts.scheme] if has_scheme else default_port)
        except (KeyError, ValueError):
            raise invalid from None
        if parts.query:  # it may well hold a key, so it is not shown
            raise BadInput("backend.url takes no ?query; a key goes in backend.api_key_env=NAME")
        if parts.scheme not in SCHEME_PORTS or not parts.netloc or re.search(r"\s", url):
            raise invalid
        host = parts.hostname or "0.0.0.0"
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        path = re.sub("/(chat/completions|api/chat)$", "", parts.path.rstrip("/"))
        return cls(parts.scheme, host, port, path, credentials.for_url(url))

    @property
    def is_loopback(self) -> bool:
        """Check whether the server is on this machine."""
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def base_url(self) -> str:
        """Return the URL that routes are appended to. It has no final `/v1`."""
        return self._with_host(self.host)

    def __str__(self) -> str:
        return self._with_host("127.0.0.1" if self.host in ("localhost", "::1") else self.host)

    def _with_host(self, host: str) -> str:
        host = f"[{host}]" if ":" in host else host
        port = "" if self.port == SCHEME_PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{host}{port}{self.path.removesuffix('/v1')}"


def _proxy_url(address: Address) -> str | None:
    """Return the proxy that the environment sets for this server. Loopback never has one.

    httpx can read the same variables, but fails on any entry that it does not support, even one
    that is not for this server: an IPv6 range in NO_PROXY, or `socks://` in ALL_PROXY.
    """
    from urllib.request import getproxies, proxy_bypass

    if address.is_loopback or proxy_bypass(f"{address.host}:{address.port}"):
        return None
    proxy = getproxies().get(address.scheme) or getproxies().get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _login_secrets(login: tuple[str, str] | None) -> list[str]:
    """Return the forms in which a server may echo a login: as in its header, and in plain text."""
    if login is None:
        return []
    user, password = login
    return [_encode_login(login), password or user]


def _encode_login(login: tuple[str, str]) -> str:
    return b64encode(":".join(login).encode()).decode()


def _describe(error: Exception) -> str:
    """Return the system's reason for a failed connection, which aiohttp buries in a long text."""
    cause = getattr(error.__cause__, "os_error", error)
    if isinstance(cause, ConnectionRefusedError):
        return "the connection was refused"
    return str(cause) or type(cause).__name__


def _parse_retry_after(header: str) -> float | None:
    """Return the seconds to wait. The header holds a number of seconds, or a date."""
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    with suppress(ValueError):
        return float(max(0, parsedate_to_datetime(header).timestamp() - time.time()))
    return None
