"""A file for each local executor, by which the next orchestrator finds it.

The executor's process holds the file's lock, so the lock is free exactly when it has ended.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from surefoot_server import locks


@dataclass(frozen=True, slots=True)
class Record:
    kind: str
    target: str
    instance: str
    token: str = field(repr=False)


def create(folder: Path) -> tuple[Path, int]:
    """A new file, and the descriptor with its lock, for the executor to inherit."""
    folder.mkdir(mode=0o700, exist_ok=True)
    file = folder / uuid.uuid4().hex
    lock = locks.take(file)
    assert lock is not None
    return file, lock


def write(file: Path, record: Record) -> None:
    file.write_text(json.dumps(asdict(record)))


def has_ended(file: Path) -> bool:
    """Removes the file if so."""
    with suppress(FileNotFoundError), file.open() as opened:
        if locks.is_held(opened.fileno()):
            return False
        file.unlink()
    return True


def living(folder: Path) -> Iterator[tuple[Path, Record]]:
    for file in sorted(folder.glob("*")):
        # One with no record yet was never sent anything, and exits by itself.
        with suppress(ValueError):
            if not has_ended(file):
                yield file, Record(**json.loads(file.read_text()))
