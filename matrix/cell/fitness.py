"""Arms that are refused before they run, because a score would mislead."""

from typing import NamedTuple

from matrix.cell.job import Job


class Unfit(NamedTuple):
    cause: str
    reason: str


def unfit(job: Job) -> Unfit | None:
    rig, settings = job.rig, job.rig.settings
    if not rig.models:
        return None  # it is asked again once they are loaded
    if rig.facts.tools is False and job.task.needs_tools and rig.client.needs_tools:
        remedy = "choose another model, or task=functions client=direct"
        return Unfit("no_tools", f"{settings.label} cannot take tools on this server; {remedy}")

    window = rig.window
    least = job.task.min_context if settings.min_context is None else settings.min_context
    if least and window < least:
        return Unfit(
            "small_context",
            f"{settings.label} has a window of {window} tokens a slot, under min_context={least}; "
            f"give it a larger one, or accept this one with min_context={window}",
        )

    if rig.ignored:
        found = "; ".join(f"{key} is ignored ({why})" for key, why in rig.ignored.items())
        unblock = " ".join(f"{key}=null" for key in rig.ignored)
        return Unfit("decoding_ignored", f"{found}; to run without it, add {unblock}")
    return None
