"""Group the arms of several sweeps into boards, on which all have results on the same tasks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations
from operator import and_
from typing import NamedTuple, TypeVar

from duckdb import DuckDBPyConnection

Key = TypeVar("Key")
TaskSet = frozenset[str]

# A task that was edited is another task.
SCORED_TASKS = """
SELECT simulated, sweep || '/' || arm_id, list(version)
FROM task_results JOIN store.task_versions(?) USING (sweep, task)
WHERE cells > 0 GROUP BY ALL ORDER BY ALL
"""


class Board(NamedTuple):
    """Arms that are ranked together, as `SWEEP/ARM_ID`, and their tasks, as `NAME/VERSION`."""

    arms: list[str]
    tasks: list[str]
    simulated: bool
    new_arms: list[str]  # those that no earlier board ranks on as many tasks
    other_tasks: int  # on which only some of its arms have a result

    @property
    def task_names(self) -> list[str]:
        """Return the tasks' names without their versions."""
        return [task.rpartition("/")[0] for task in self.tasks]


def boards(db: DuckDBPyConnection, sweeps: Sequence[str]) -> list[Board]:
    """Return the boards of these sweeps. Simulated arms have their own, after the real ones."""
    rows = db.execute(SCORED_TASKS, [list(sweeps)]).fetchall()
    all_boards = []
    ranked_on: dict[str, int] = defaultdict(int)  # the most tasks so far, by arm
    for simulated in (False, True):
        scored = {arm: frozenset(tasks) for kind, arm, tasks in rows if kind == simulated}
        for tasks in choose_task_sets(scored):
            arms = [arm for arm, own in scored.items() if own >= tasks]
            new_arms = [arm for arm in arms if ranked_on[arm] < len(tasks)]
            ranked_on.update(dict.fromkeys(new_arms, len(tasks)))
            others = {task for arm in arms for task in scored[arm] - tasks}
            all_boards.append(Board(arms, sorted(tasks), simulated, new_arms, len(others)))
    return all_boards


def choose_task_sets(scored: Mapping[Key, TaskSet]) -> list[TaskSet]:
    """Choose the tasks of each board so that every arm is on one, the most telling board first.

    The tasks that all arms share always get a board. It cannot be the only one, or a single short
    sweep would reduce every ranking to its few tasks.
    """
    # Each set of tasks is the bits of an integer, since 200 arms take millions of subset tests.
    bits = {task: 1 << n for n, task in enumerate(sorted(frozenset().union(*scored.values())))}
    own_tasks = [sum(bits[task] for task in tasks) for tasks in scored.values()]
    distinct = set(own_tasks)
    shared_by_all = reduce(and_, distinct) if distinct else 0
    overlaps = {first & second for first, second in combinations(distinct, 2)}
    arms = {
        tasks: [own for own in own_tasks if own & tasks == tasks]
        for tasks in (distinct | overlaps | {shared_by_all}) - {0}
    }

    def worth(tasks: int) -> tuple[int, int, int]:
        return (len(arms[tasks]) - 1) * tasks.bit_count(), tasks.bit_count(), tasks

    chosen: list[int] = []
    placed: set[int] = set()  # the arms that are on a board with at least half of their tasks
    for tasks in sorted(arms, key=worth, reverse=True):
        fitting = {own for own in arms[tasks] if 2 * tasks.bit_count() >= own.bit_count()}
        if tasks == shared_by_all or fitting - placed:
            chosen.append(tasks)
            placed |= fitting
    return [frozenset(task for task, bit in bits.items() if tasks & bit) for tasks in chosen]
