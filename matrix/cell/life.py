"""One cell's life: prepare, talk, grade, and leave the evidence."""

import asyncio
import errno
import logging
import shutil
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from msgspec.structs import replace

from matrix.cell import verdict
from matrix.cell.fitness import unfit
from matrix.cell.job import Job
from matrix.cell.pulse import has_hung
from matrix.cell.scene import LiveScene
from matrix.cell.seat import Seat, StartAgain
from matrix.cell.vram import VramWatch
from matrix.evidence.journal import Journal
from matrix.evidence.sweep import Sweep
from matrix.evidence.trees import remove_tree
from matrix.types.customer import CustomerFault
from matrix.types.record import Attempt, Exchange, ModelFacts
from matrix.types.task import Stage

log = logging.getLogger(__name__)

LEAST_FREE_BYTES = 2**20


async def live(job: Job, seat: Seat, sweep: Sweep) -> tuple[Path, Attempt, list[Exchange]]:
    """Run one attempt. It becomes complete in one rename, or else counts for nothing."""
    attempt = job.attempt()
    staged = sweep.begin(attempt)
    journal = Journal(staged)
    try:
        attempt = await _play(job, attempt, journal, seat)
    except StartAgain:
        remove_tree(staged)  # no request was sent
        await seat.take()
        return await live(job, seat, sweep)
    except asyncio.CancelledError:
        sweep.set_aside(staged)  # another server may take the cell up, under the same number
        raise
    return sweep.complete(staged, attempt), attempt, sorted(journal.exchanges, key=lambda e: e.n)


async def _play(job: Job, attempt: Attempt, journal: Journal, seat: Seat) -> Attempt:
    if refusal := unfit(job):
        return replace(attempt, status="disqualified", cause=refusal.cause, reason=refusal.reason)
    rig = job.rig
    stage = Stage(rig.sandbox, job.scratch, journal.path.parent, rig.settings.tag, attempt.limits)
    blame = "oracle_error"
    async with AsyncExitStack() as cleanup:
        try:
            job.scratch.mkdir()
            cleanup.push_async_callback(asyncio.to_thread, remove_tree, job.scratch)
            trial = await job.task.prepare(stage)
            cleanup.push_async_callback(trial.close)

            blame = "client_error"
            with VramWatch(rig) as vram:
                talk = await LiveScene(job, trial, journal, seat).talk()
            hung = await has_hung(talk, journal.exchanges, rig.models)
            seat.leave()
            _check_space(stage)
            attempt = replace(
                attempt,
                model=_with_truncation_check(rig.facts, journal.exchanges),
                workspace=trial.jail.workspace.inside,
                peak_vram_mb=vram.peak_mb,
                talk=talk,
            )
            if unfair := verdict.before_grading(attempt, journal.exchanges, hung):
                return unfair

            blame = "oracle_error"
            trial.stopped_by = talk.stopped_by
            grade = await trial.grade(talk.reply, journal.exchanges)
            _check_space(stage)
            return verdict.after_grading(attempt, grade)
        except CustomerFault as fault:
            return verdict.invalid(attempt, "customer_error", str(fault))
        except Exception as error:
            if isinstance(error, StartAgain) or is_full_disk(error):
                raise
            _check_space(stage)
            log.debug("cell %s", job.cell.id, exc_info=True)
            return verdict.invalid(attempt, blame, f"{type(error).__name__}: {error}")


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def _check_space(stage: Stage) -> None:
    """On a full disk the agent's writes fail too, which must not be scored as its failure."""
    for folder in (stage.scratch.parent, stage.evidence):
        if shutil.disk_usage(folder).free < LEAST_FREE_BYTES:
            raise OSError(errno.ENOSPC, "No space left on device", str(folder))


def _with_truncation_check(facts: ModelFacts, exchanges: Sequence[Exchange]) -> ModelFacts:
    """Watching token counts proves nothing where the server gives none."""
    replies = [one.whole for one in exchanges if one.whole and one.finish != "looped"]
    if facts.truncation_check == "heuristic" and not all(
        reply.usage.prompt_tokens for reply in replies
    ):
        return replace(facts, truncation_check="impossible")
    return facts
