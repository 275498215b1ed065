"""Device files that a jail does not own, for when matrix runs as root.

A jail's user is the one that started it, without any privilege. Root owns the host's /dev/null, so
a stray `chmod -R` in its jail would change that file for the whole machine.
"""

import atexit
import os
import shutil
import stat
import tempfile
from functools import cache
from pathlib import Path

from .view import Mount

NAMES = ("null", "zero", "full", "random", "urandom", "tty")
NOBODY = 65534


@cache
def stand_ins() -> list[Mount]:
    """Mounts to lay over the host's devices. None where they are not needed, or cannot be made."""
    if os.geteuid() or os.statvfs(tempfile.gettempdir()).f_flag & os.ST_NODEV:
        return []
    folder = tempfile.mkdtemp(prefix="matrix-devices-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    mounts = [Mount(f"/dev/{name}", f"{folder}/{name}", "--dev-bind") for name in NAMES]
    try:
        for mount in mounts:
            os.mknod(mount.host, stat.S_IFCHR, Path(mount.at).stat().st_rdev)
            Path(mount.host).chmod(0o666)
            os.chown(mount.host, NOBODY, NOBODY)
    except OSError:
        return []
    return mounts
