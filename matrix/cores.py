"""How much work to do at once."""

import os


def usable_cores() -> int:
    """Those that this process may run on. A cluster job gets few of its node's."""
    return len(os.sched_getaffinity(0))
