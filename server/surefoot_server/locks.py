"""File locks, which the system lets go of when their last holder ends, however it ends."""

import fcntl
import os
from pathlib import Path


def open_private(file: Path) -> int:
    return os.open(file, os.O_RDWR | os.O_CREAT, 0o600)


def take(file: Path) -> int | None:
    """A descriptor that holds the file's lock until it is closed. None if another holds it."""
    descriptor = open_private(file)
    if _try(descriptor, fcntl.LOCK_EX):
        return descriptor
    os.close(descriptor)
    return None


def is_held(descriptor: int) -> bool:
    return not _try(descriptor, fcntl.LOCK_SH)


def _try(descriptor: int, lock: int) -> bool:
    try:
        fcntl.flock(descriptor, lock | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
