"""Device files of a jail's own, for when matrix runs as root.

A jail's user is the one that started it, without any privilege. Root owns the host's /dev/null, so
a stray `chmod -R` in its jail would change that file for the whole machine.
"""

import os
import stat
from pathlib import Path

from .view import Mount

NAMES = ("null", "zero", "full", "random", "urandom", "tty")


def own(scratch: Path) -> list[Mount]:
    """Mounts to lay over the host's devices. None where they are not needed, or cannot be made."""
    if os.geteuid() or os.statvfs(scratch).f_flag & os.ST_NODEV:
        return []
    mounts = [Mount(f"/dev/{name}", f"{scratch}/dev-{name}", "--dev-bind") for name in NAMES]
    try:
        for mount in mounts:
            os.mknod(mount.host, stat.S_IFCHR | 0o666, Path(mount.at).stat().st_rdev)
    except FileExistsError:
        pass  # an earlier jail of this cell made them
    except (PermissionError, FileNotFoundError):
        return []
    return mounts
