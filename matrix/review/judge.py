"""Asks each judge about its cells, after the sweep, so that no model is swapped for it."""

import logging

from matrix.evidence.sweep import Sweep

log = logging.getLogger(__name__)


async def review(sweep: Sweep) -> None:
    if any("judge" in arm.settings.roles for arm in sweep.manifest().arms):
        raise NotImplementedError
