"""Choose the arms that a report shows or compares, from the names on the command line."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from duckdb import DuckDBPyConnection

from matrix.evidence.ledger import Frozen
from matrix.evidence.manifest import Arm
from matrix.evidence.sweep import DamagedFile, Sweep, list_sweeps
from matrix.stats import protocol
from matrix.util.errors import BadInput, unknown

USAGE = "name two arms or two sweeps: matrix report compare A B. An arm may be ARM@SWEEP"

MatchKey = Callable[[Arm], object]
SAME_ARM: tuple[MatchKey, ...] = (
    lambda arm: arm.id,
    lambda arm: arm.name,
    lambda arm: (arm.settings.label, arm.settings.client["name"], arm.settings.tag),
)
"""What makes an arm of one sweep the same as an arm of another, from the strictest down."""
SAME_BUT_ONE_AXIS: tuple[MatchKey, ...] = (
    lambda arm: (arm.settings.client["name"], arm.settings.tag),
    lambda arm: (arm.settings.label, arm.settings.tag),
)
"""What pairs the arms of two models, or of two clients, that the user has named."""

# The winner of a race may have a lower rate than an arm that ran fewer cells.
BEST_FIRST = """
SELECT arm FROM arms LEFT JOIN (SELECT sweep, arm, standing FROM races) USING (sweep, arm)
WHERE sweep = ?
ORDER BY standing IS DISTINCT FROM 'best', rank IS NULL, rate DESC, score DESC, position
"""


class BadNames(BadInput):
    """A mistake in the arms or sweeps that the user named, as opposed to one in the template."""


class Pairing(NamedTuple):
    """Two arms to compare, by name, each with its sweep."""

    sweep: str
    subject: str
    baseline_sweep: str
    baseline: str
    # How it was chosen: by the arms' names, as an arm that two sweeps share, or by its results.
    basis: Literal["named", "shared", "best"] = "named"
    choices: int | None = None  # the pairs that its test must allow for, if not all are shown

    def labels(self) -> tuple[str, str]:
        """Return both arms' names, with their sweeps if those differ."""
        if self.sweep == self.baseline_sweep:
            return self.subject, self.baseline
        return f"{self.subject}@{self.sweep}", f"{self.baseline}@{self.baseline_sweep}"

    def short_labels(self) -> tuple[str, str]:
        """Return the labels, or only the sweeps' names if the arms have the same name."""
        return (self.sweep, self.baseline_sweep) if self.subject == self.baseline else self.labels()


def pairs(db: DuckDBPyConnection, sweep: Sweep, names: Sequence[str]) -> list[Pairing]:
    """Return the pairs of arms that the command line asks for.

    `names` are two arms, two sweeps, or one sweep to compare with `sweep`. Without names, take
    the protocol's pairs, or else the best two arms.
    """
    sweeps = {other.name: other for other in list_sweeps(sweep.folder.parent)}
    try:
        if not names:
            return _declared(db, sweep) or [_best_two(db, sweep)]
        are_arms = len(names) == 2 and {arm.name for arm in _arms(db, sweep)} >= {*names}
        if len(names) <= 2 and sweeps.keys() >= {*names} and not are_arms:
            return _pair_sweeps(db, sweeps[names[0]], sweeps[names[1]] if names[1:] else sweep)
        if len(names) != 2:
            raise BadInput(USAGE if names[2:] else f"{unknown('sweep', names[0], sweeps)}\n{USAGE}")
        return _pair_arms(db, *(locate(name, sweep) for name in names))
    except BadInput as error:
        raise BadNames(str(error)) from None


def locate(name: str, default: Sweep) -> tuple[Sweep, str]:
    """Split `ARM@SWEEP` into the sweep and the arm. A name without a sweep is in `default`."""
    sweeps = list_sweeps(default.folder.parent)
    for sweep in sweeps:
        if name.endswith(f"@{sweep.name}"):
            return sweep, name.removesuffix(f"@{sweep.name}")
    if "@" in name and not any("@" in arm.name for arm in default.manifest().arms):
        raise unknown("sweep", name.rpartition("@")[2], [sweep.name for sweep in sweeps])
    return default, name


def arms_left_out(sweeps: Sequence[Sweep], typed: Sequence[str]) -> list[tuple[str, str]]:
    """Return the sweep and id of each arm that no value of `--arms` selects."""
    arms: dict[str, list[Arm]] = {}
    for stored in sweeps:
        with suppress(DamagedFile):  # the report says so
            arms[stored.name] = list(stored.manifest().arms)
    every_arm = [arm for own in arms.values() for arm in own]
    whole_names = {  # which may hold a comma
        name
        for sweep, own in arms.items()
        for arm in own
        for name in (arm.name, f"{arm.name}@{sweep}")
    }
    names = [
        part for text in typed for part in ([text] if text in whole_names else text.split(","))
    ]
    kept: set[tuple[str, str]] = set()
    for name in filter(None, map(str.strip, names)):
        selected: set[tuple[str, str]] = set()
        for sweep, own in arms.items():
            with suppress(BadInput):
                chosen, _ = protocol.select(name.removesuffix(f"@{sweep}"), own)
                selected |= {(sweep, arm.id) for arm in chosen}
        if not selected:
            protocol.select(name, every_arm)  # raises the error, with the nearest name
        kept |= selected
    if not kept:
        raise BadInput("--arms needs a name, such as a model's or a client's")
    return [
        (sweep, arm.id) for sweep, own in arms.items() for arm in own if (sweep, arm.id) not in kept
    ]


def _arms(db: DuckDBPyConnection, sweep: Sweep) -> list[Arm]:
    """Return a sweep's arms, without those that `--arms` leaves out."""
    left_out = db.execute(
        "SELECT arm_id FROM store.left_out WHERE sweep = ?", [sweep.name]
    ).fetchall()
    return [arm for arm in sweep.manifest().arms if (arm.id,) not in left_out]


def _declared(db: DuckDBPyConnection, sweep: Sweep) -> list[Pairing]:
    """Return the pairs of the protocol as it was first frozen, if all their arms are shown."""
    frozen, shown = sweep.entries(Frozen), _arms(db, sweep)
    declared = protocol.pairs(frozen[0].protocol, sweep.manifest().arms) if frozen else []
    return (
        _within(sweep, declared) if all(arm in shown for pair in declared for arm in pair) else []
    )


def _within(sweep: Sweep, matched: Sequence[protocol.Pair]) -> list[Pairing]:
    return [
        Pairing(sweep.name, subject.name, sweep.name, baseline.name)
        for subject, baseline in matched
    ]


def _best_first(db: DuckDBPyConnection, sweep: Sweep) -> list[str]:
    if arms := [arm for (arm,) in db.execute(BEST_FIRST, [sweep.name]).fetchall()]:
        return arms
    raise BadInput(f"--arms leaves no arm of {sweep.name}")


def _best_two(db: DuckDBPyConnection, sweep: Sweep) -> Pairing:
    arms, count = _best_first(db, sweep), len(sweep.manifest().arms)
    if len(arms) < 2:
        raise BadInput(f"{sweep.name} has one arm; {USAGE}")
    return Pairing(sweep.name, arms[0], sweep.name, arms[1], "best", count * (count - 1) // 2)


def _pair_arms(
    db: DuckDBPyConnection, subject: tuple[Sweep, str], baseline: tuple[Sweep, str]
) -> list[Pairing]:
    """Pair the arms that two names select, each in its sweep."""
    (ours, our_name), (theirs, their_name) = subject, baseline
    if ours == theirs:
        return _within(ours, protocol.match(our_name, their_name, _arms(db, ours)))
    subjects, _ = protocol.select(our_name, _arms(db, ours))
    baselines, _ = protocol.select(their_name, _arms(db, theirs))
    if matched := _match(subjects, baselines, SAME_ARM + SAME_BUT_ONE_AXIS):
        return [Pairing(ours.name, left, theirs.name, right) for left, right in matched]
    choices = ", ".join(arm.name for arm in (subjects if subjects[1:] else baselines))
    raise BadInput(f"these arms cannot be paired, so name one of them in full: {choices}")


def _pair_sweeps(db: DuckDBPyConnection, first: Sweep, second: Sweep) -> list[Pairing]:
    """Pair the arms that two sweeps have in common, or else the best. The later is the subject."""
    if first == second:
        raise BadInput(f"{first.name} cannot be compared with itself; {USAGE}")
    old, new = sorted((first, second), key=lambda sweep: sweep.manifest().created)
    # The arms are paired before `--arms` applies, so that it changes neither partners nor tests.
    new_arms, old_arms = new.manifest().arms, old.manifest().arms
    matched = _match(new_arms, old_arms, SAME_ARM)
    subjects, baselines = ({arm.name for arm in _arms(db, sweep)} for sweep in (new, old))
    if shared := [
        Pairing(new.name, subject, old.name, baseline, "shared", len(matched))
        for subject, baseline in matched
        if subject in subjects and baseline in baselines
    ]:
        return shared
    subject, baseline = (_best_first(db, sweep)[0] for sweep in (new, old))
    return [Pairing(new.name, subject, old.name, baseline, "best", len(new_arms) * len(old_arms))]


def _match(
    subjects: Sequence[Arm], baselines: Sequence[Arm], keys: Sequence[MatchKey]
) -> list[tuple[str, str]]:
    """Pair arms by the first key that gives one partner. A last arm on each side pairs too."""
    subjects, baselines, matched = list(subjects), list(baselines), []
    for key in keys:
        for subject in list(subjects):
            alike = [baseline for baseline in baselines if key(baseline) == key(subject)]
            if len(alike) == 1:
                matched.append((subject.name, alike[0].name))
                subjects.remove(subject)
                baselines.remove(alike[0])
    if len(subjects) == len(baselines) == 1:
        matched.append((subjects[0].name, baselines[0].name))
    return matched
