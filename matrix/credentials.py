"""Keeps the user name and password of a URL out of everything that is stored or shown."""

import os
import re
from hashlib import blake2b
from typing import Any
from urllib.parse import unquote, urlsplit


def hide(url: str) -> str:
    """The URL without its credentials, which this process and its workers can still look up."""
    scheme, slashes, rest = url.partition("://") if "://" in url else ("", "", url)
    secret, at, public = rest.rpartition("@")
    if not at:
        return url
    bare = f"{scheme}{slashes}{public}"
    os.environ[variable(bare)] = secret
    return bare


def for_url(url: str) -> tuple[str, str] | None:
    """The user name and password that were hidden from a URL of the same server."""
    if secret := os.environ.get(variable(url)):
        user, _, password = secret.partition(":")
        return unquote(user), unquote(password)
    return None


def variable(url: str) -> str:
    server = urlsplit(url if "://" in url else f"//{url}").netloc.lower()
    return f"MATRIX_LOGIN_{blake2b(server.encode(), digest_size=4).hexdigest().upper()}"


def hide_all(value: Any) -> Any:
    """The same for a config value: one URL, or a list of them."""
    if isinstance(value, list):
        return [hide_all(url) for url in value]
    return hide(value) if isinstance(value, str) else value


def scrub(text: str) -> str:
    """A command line without the credentials of its URLs."""
    return re.sub(r"(://|url=\[?)[^/\s]*@", r"\1", text)
