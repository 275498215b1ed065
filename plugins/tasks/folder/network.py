"""Lends `setup.sh` the user's way to the package registries: proxy, index and certificates."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matrix import Jail

VARIABLES = re.compile(
    r"(https?|all|no)_proxy|(pip|uv|npm_config|corepack)_\w+|maven_(opts|args)|go(proxy|sumdb)"
    r"|ssl_cert_(file|dir)|(requests|curl)_ca_bundle|node_extra_ca_certs|git_ssl_cainfo",
    re.IGNORECASE,
)
HOST_FOLDERS = re.compile(r".*_(cache|cache_dir|prefix|home|target)", re.IGNORECASE)
READABLE = re.compile(r".*(cert|_ca_|cafile|cainfo|find_links|constraint).*", re.IGNORECASE)
CERTIFICATE_IN_FILE = re.compile(r"^\s*(?:cert|cafile)\s*=\s*(/.*\S)", re.MULTILINE)
SECRET = re.compile(
    r"://[^/\s:@]*:([^/\s@]{6,})@|://([^/\s:@]{16,})@"
    r"|(?:_authToken|_auth|password|_token)\s*=\s*\"?([^\s\"]{6,})|<password>([^<]{6,})<",
    re.IGNORECASE,
)
NO_CACHES = {"PIP_NO_CACHE_DIR": "1", "UV_NO_CACHE": "1", "npm_config_update_notifier": "false"}


@contextmanager
def lent(jail: Jail, scratch: Path) -> Iterator[list[str]]:
    """Gives the credentials among what was lent. No lent file is left in the jail's home."""
    env = {
        name: value
        for name, value in os.environ.items()
        if VARIABLES.fullmatch(name) and not HOST_FOLDERS.fullmatch(name)
    }
    pip, npm = _joined(_pip_files()), _joined(_npm_files())
    maven = _joined([*filter(Path.is_file, _maven_files())][-1:])
    paths = [value for name, value in env.items() if READABLE.fullmatch(name)]
    for path in map(Path, [*paths, *CERTIFICATE_IN_FILE.findall(pip + npm)]):
        if path.is_absolute() and path.exists():
            jail.mount(path.resolve(), str(path))
    lending = scratch / "lent"
    (lending / "cache").mkdir(parents=True)
    inside = jail.mount(lending, "/lent", writable=True)
    (lending / "pip.conf").write_text(_one_ini(pip), "utf-8")
    (lending / "npmrc").write_text(npm, "utf-8")
    env = {name: value for name, value in env.items() if name.lower() != "npm_config_userconfig"}
    where = {
        "PIP_CONFIG_FILE": f"{inside}/pip.conf",
        "npm_config_userconfig": f"{inside}/npmrc",
        "npm_config_cache": f"{inside}/cache",
    }
    jail.setenv(env | NO_CACHES | where)
    settings = jail.home.host / ".m2/settings.xml"
    if maven:
        settings.parent.mkdir()
        settings.write_text(maven, "utf-8")
    everything = "\n".join([pip, npm, maven, *(f"{name}={value}" for name, value in env.items())])
    yield [secret for found in SECRET.findall(everything) for secret in found if secret]
    settings.unlink(missing_ok=True)
    if maven and settings.parent.is_dir() and not any(settings.parent.iterdir()):
        settings.parent.rmdir()


def _pip_files() -> list[Path]:
    """In each of these lists, later files win."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    usual = [Path("/etc/pip.conf"), Path.home() / ".pip/pip.conf", config / "pip/pip.conf"]
    return [*usual, Path(os.environ.get("PIP_CONFIG_FILE", ""))]


def _npm_files() -> list[Path]:
    own = os.environ.get("NPM_CONFIG_USERCONFIG") or os.environ.get("npm_config_userconfig")  # noqa: SIM112
    usual = [Path(prefix, "etc/npmrc") for prefix in ("/", "/usr", "/usr/local")]
    return [*usual, Path(own or Path.home() / ".npmrc")]


def _maven_files() -> list[Path]:
    return [Path("/etc/maven/settings.xml"), Path.home() / ".m2/settings.xml"]


def _joined(paths: list[Path]) -> str:
    readable = [path for path in paths if path.is_file() and os.access(path, os.R_OK)]
    return "".join(path.read_text("utf-8-sig", errors="replace") + "\n" for path in readable)


def _one_ini(text: str) -> str:
    """pip refuses a file that repeats a section."""
    import configparser
    import io

    merged, written = configparser.RawConfigParser(strict=False), io.StringIO()
    merged.read_string(text)
    merged.write(written)
    return written.getvalue()
