"""Estimate how long a plan will take, from the cells that the user has run before."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from matrix import database
from matrix.evidence.manifest import Arm
from matrix.evidence.sweep import list_sweeps
from matrix.plan.plan import Plan
from matrix.types.plugin import servers
from matrix.util import paths
from matrix.util.text import listing, plural, printable

# A reused cell is a copy, so it would count twice.
TIMES_SQL = """
SELECT arm_id, backend, model, client, task, kind, avg(wall_s) FROM cells
WHERE passed IS NOT NULL AND wall_s IS NOT NULL AND reused_from IS NULL GROUP BY ALL
"""
LOADS_SQL = "SELECT model, avg(load_s) FROM loads WHERE load_s IS NOT NULL GROUP BY model"
DONE_SQL = """
SELECT arm_id, task, repeat FROM cells WHERE passed IS NOT NULL AND list_contains($1, sweep)
"""

Likeness = tuple[str, ...]
"""What earlier cells have in common with a planned one."""


def describe_duration(plan: Plan) -> str:
    """Say how long the cells that are still to run should take, as far as that is known."""
    if not list_sweeps(paths.results()):
        return "Time: unknown, since no cell has run here yet."
    with database.connect(paths.results()) as db:
        times = db.execute(TIMES_SQL).fetchall()
        load_s = dict(db.execute(LOADS_SQL).fetchall())
        done = set(db.execute(DONE_SQL, [[plan.sweep or "", plan.reuse or ""]]).fetchall())
    samples: dict[Likeness, list[float]] = defaultdict(list)
    for *facts, mean_s in times:
        for likeness in _likenesses(*facts):
            samples[likeness].append(mean_s)
    means = {likeness: fmean(values) for likeness, values in samples.items()}

    seconds, cells, unknown, loads = 0.0, 0, [], {}
    for arm in plan.arms:
        left = [
            task
            for task, repeats in arm.tasks.items()
            for repeat in range(1, repeats + 1)
            if (arm.id, task, repeat) not in done
        ]
        cell_s = {task: _cell_seconds(plan, arm, task, means) for task in set(left)}
        known = [time for task in left if (time := cell_s[task]) is not None]
        if len(known) < len(left):
            unknown.append(arm.name)
        if known:
            seconds += sum(known) / arm.settings.parallel / len(servers(arm.settings.backend))
            cells += len(known)
            loads[arm.settings.agent.load_key] = load_s.get(arm.settings.model, 0)
    return _in_words(plan, seconds + sum(loads.values()), cells, unknown)


def _cell_seconds(plan: Plan, arm: Arm, task: str, means: dict[Likeness, float]) -> float | None:
    """Return the mean time of the earlier cells that are most like this one."""
    settings, kind = arm.settings, plan.tasks[task].task.kind
    facts = (arm.id, settings.backend["name"], settings.label, settings.client["name"], task, kind)
    return next((means[likeness] for likeness in _likenesses(*facts) if likeness in means), None)


def _likenesses(
    arm_id: str, backend: str, model: str, client: str, task: str, kind: str
) -> Iterator[Likeness]:
    """Yield the ways in which another cell may be like this one, the closest first."""
    for set_up in ((arm_id,), (backend, model, client), (backend, model)):
        yield (*set_up, "task", task)
        yield (*set_up, "kind", kind)


def _in_words(plan: Plan, seconds: float, cells: int, unknown: list[str]) -> str:
    gap = f"No earlier cells are like those of {printable(listing(unknown, 4))}."
    if not cells:
        return f"Time: unknown. {gap}" if unknown else "Time: none, since every cell has a score."
    if seconds >= 5400:
        time = f"{seconds / 3600:.1f} hours"
    else:
        time = f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} s"
    text = f"Time: about {time} for {plural(cells, 'cell')}, going by your earlier ones."
    if plan.protocol and plan.protocol.chosen_policy:
        text += " That is if none is skipped."
    return f"{text} {gap} Their time is not included." if unknown else text
