"""What the adapters of published agents share: a version or an own build, and a profile."""

from typing import ClassVar, Literal

from msgspec import structs

from matrix import Client, Installed, Request, Scene, own_build, starter

from ..sandboxes import programs

API_KEY = "dummy"  # clients insist on one; the gateway reads none
SPARE_S = 600
LONGEST_TIMER_S = 2**31 // 1000  # JavaScript fires a longer one at once


class Packaged(Client):
    needs: ClassVar[tuple[str, ...]] = ()  # host programs that its tools call

    version: str = ""  # each adapter pins its own
    path: str | None = None  # the executable of your own build, instead
    profile: Literal["shipped", "lean"] = "shipped"

    def package(self) -> Installed:
        """Install the published `version`."""
        raise NotImplementedError

    def install(self) -> Installed:
        installed = own_build(self.path) if self.path else self.package()
        return structs.replace(installed, programs=on_this_host(*installed.programs, *self.needs))

    def idle(self) -> dict[str, str]:
        return {"version": "client.path runs in place of any package"} if self.path else {}

    def program(self, scene: Scene) -> list[str]:
        return starter(self.install(), scene)

    @property
    def lean(self) -> bool:
        return self.profile == "lean"


def on_this_host(*names: str) -> tuple[str, ...]:
    """Refuse a missing program before any cell runs."""
    for name in names:
        programs.find(name)
    return names


def patience_s(scene: Scene) -> int:
    """A time-out that the cell's own limit always beats, even after waiting for the cell before."""
    return int(min(2 * scene.limits.wall_s + SPARE_S, LONGEST_TIMER_S))


def switched_on(prefix: str, names: str) -> dict[str, str]:
    return {prefix + name: "1" for name in names.split()}


def instructions(request: Request) -> str:
    """The start of the first message, where a side request says what it is for."""
    return request.messages[0].text[:500] if request.messages else ""


def last_words(request: Request) -> str:
    """The last part of the last message, if the client sent that in the user's name."""
    last = request.messages[-1] if request.messages else None
    return str(last.parts[-1]) if last and last.role == "user" and last.parts else ""
