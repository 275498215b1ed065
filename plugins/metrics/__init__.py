"""Metrics, one file per subject. Each is a column of `cells`."""

from matrix import Metric, hookimpl


@hookimpl
def register_metrics() -> list[Metric]:
    from . import answers, calls, honesty, run_folder, speed, tokens, turns, writes

    subjects = (turns, calls, tokens, speed, run_folder, honesty, answers, writes)
    return [
        one for subject in subjects for one in vars(subject).values() if isinstance(one, Metric)
    ]
