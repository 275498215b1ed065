"""A sweep's plan as it is stored: the file `manifest.json`."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from msgspec import Struct

from matrix.types.plugin import Choice
from matrix.types.record import FORMAT, TaskFacts
from matrix.types.settings import Settings


class Arm(Struct):
    id: str  # a hash of its settings, the same in every sweep
    name: str  # its name in the experiment, then the values that tell it from the other arms
    declared: str | None  # its name under the experiment's `arms`
    params: dict[str, str]  # the keys that were swept, with its values
    settings: Settings
    simulated: bool
    tasks: dict[str, int]  # how many repeats of each
    chosen: dict[str, str] = {}  # every key that was set, to name it anew when arms are added

    @property
    def size(self) -> int:
        """How many cells it has."""
        return sum(self.tasks.values())


class PlannedTask(Struct):
    facts: TaskFacts
    source: Choice  # finds the task again
    proven: bool = False  # its oracle passed its own solution
    null_passed: bool | None = None  # the oracle's verdict on doing nothing
    null_score: float | None = None


class Cell(Struct, frozen=True):
    id: str
    arm: str  # its id
    task: str
    repeat: int  # from 1


class Manifest(Struct, kw_only=True):
    format: int = FORMAT
    uid: str  # random, so that cell ids differ between sweeps and machines
    created: str  # ISO 8601, UTC
    machine: str
    commands: list[str]  # those that planned and extended it
    arms: list[Arm]
    tasks: dict[str, PlannedTask]
    launcher: dict[str, Any] = {}  # Hydra's keys for it; none where it runs on this machine

    def cells(self) -> Iterator[Cell]:
        for arm in self.arms:
            for task, repeats in arm.tasks.items():
                for repeat in range(1, repeats + 1):
                    key = f"{self.uid}/{arm.id}/{task}/{repeat}".encode()
                    yield Cell(blake2b(key, digest_size=8).hexdigest(), arm.id, task, repeat)
