"""The caps on memory, processes and file size.

The kernel's own limits are not enough: the one on processes does not bind root, and the one on
address space breaks Node, Bun and the JVM. So a watchdog also looks at a jail's processes.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from matrix import Limits
from matrix.types.sandbox import Cap

INTERVAL_S = 0.05
OWN_MEMORY = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss): +(\d+)", re.MULTILINE)
SESSION, THREADS, RESIDENT_PAGES = 3, 17, 21  # in what `stat` returns


def most_threads(limits: Limits) -> int:
    """Runtimes start a thread or several per core, so threads have a looser cap."""
    return 4 * limits.processes + 256


def ulimits(limits: Limits, *, threads: bool) -> str:
    """Shell commands that set the kernel's limits. Dash and bash differ in one letter."""
    commands = f"ulimit -c 0; ulimit -f {limits.file_mb * 2048};"
    if threads:
        commands += f" ulimit -u {most_threads(limits)} || ulimit -p {most_threads(limits)};"
    return f"{{ {commands} }} 2>/dev/null"


def processes_in(proc: str) -> list[str]:
    """The folder of each process in a /proc."""
    return [f"{proc}/{name}" for name in os.listdir(proc) if name.isdigit()]  # noqa: PTH208


def stat(process: str) -> list[bytes]:
    """The fields after a process's name, or none if it has ended."""
    return read(f"{process}/stat").rpartition(b")")[2].split()


def read(path: str) -> bytes:
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.readall()
    return b""


def exceeded(processes: Sequence[str], limits: Limits, shared_bytes: int = 0) -> Cap | None:
    if len(processes) > limits.processes:
        return "processes"
    alive = {process: fields for process in processes if (fields := stat(process))}
    if sum(int(fields[THREADS]) for fields in alive.values()) > most_threads(limits):
        return "processes"
    page = os.sysconf("SC_PAGE_SIZE")
    resident = {process: int(fields[RESIDENT_PAGES]) * page for process, fields in alive.items()}
    allowed = limits.memory_mb * 2**20
    if sum(resident.values()) + shared_bytes <= allowed:
        return None
    # The quick figure counts libraries, and the pages that forks share, many times over.
    own = sum(_own_bytes(process, rough) for process, rough in resident.items())
    return "memory_mb" if own + shared_bytes > allowed else None


def _own_bytes(process: str, rough: int) -> int:
    try:
        sizes = OWN_MEMORY.findall(Path(process, "smaps_rollup").read_bytes())
    except PermissionError:
        return rough
    except OSError:
        return 0
    return sum(map(int, sizes)) * 1024
