"""The temporary directory of `pack`. A running process holds a lock in it, so a killed one's can be recognised."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

_PREFIX = ".topiclink-pack-scratch-"
_LOCK_FILE = "lock"


@contextmanager
def create_scratch_directory(parent: Path) -> Iterator[Path]:
    """Yield a new directory in `parent`, after deleting those that killed processes have left there."""
    for lock_path in parent.glob(f"{_PREFIX}*/{_LOCK_FILE}"):
        # The lock is held, or the directory is another user's.
        with suppress(OSError), lock_path.open("r+b") as stale_lock:
            fcntl.flock(stale_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(lock_path.parent)
    with TemporaryDirectory(prefix=_PREFIX, dir=parent) as directory, Path(directory, "new-lock").open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        Path(lock.name).rename(Path(directory, _LOCK_FILE))  # No other process sees it before it is locked.
        yield Path(directory)
