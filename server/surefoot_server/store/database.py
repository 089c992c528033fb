"""What the store needs from a database. Statements take `?` parameters.

A fault that may pass raises StoreUnavailable. Any other error is the fault of what was written.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeAlias

Row: TypeAlias = tuple[Any, ...]


class Topics:
    """Hints that something has been committed. A slow watcher holds up no commit."""

    def __init__(self) -> None:
        self._watchers: dict[str, set[asyncio.Event]] = {}

    @contextmanager
    def watch(self, topic: str, event: asyncio.Event) -> Iterator[None]:
        self._watchers.setdefault(topic, set()).add(event)
        try:
            yield
        finally:
            self._watchers[topic].remove(event)
            if not self._watchers[topic]:
                del self._watchers[topic]

    def publish(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for event in self._watchers.get(topic, ()):
                event.set()

    def publish_all(self) -> None:
        self.publish(self._watchers)


class Reader(Protocol):
    async def fetch(self, query: str, *values: object) -> list[Row]: ...


class Transaction(Reader, Protocol):
    """`execute` may be put off until the next `fetch`, or the commit."""

    def execute(self, statement: str, *values: object) -> None: ...
    def execute_many(self, statement: str, rows: Sequence[Row]) -> None: ...
    def lock(self, name: str) -> None:
        """Keeps out every other transaction that locks this name, until this one ends."""

    def notify(self, *topics: str) -> None:
        """Publishes them once it has been committed."""


Operation: TypeAlias = Callable[[Transaction], Awaitable[None]]


class Database(Reader, Protocol):
    """`fetch` sees only what has been committed."""

    topics: Topics
    # How long a save may lie unwritten if nobody waits for it.
    linger: float
    # Other orchestrators may be using it too.
    is_shared: bool

    async def transact(
        self, work: Operation, is_small: bool = False, epoch: int | None = None
    ) -> None:
        """One at a time. If it raises, nothing was written; if it returns, all is on disk.

        `work` may be tried more than once. Raises NotOwned if the lease with this epoch has ended.
        """

    async def copy_to(self, target: Path) -> None:
        """Writes it, as of one moment, into an empty SQLite file."""

    def has_room_for(self, size: int) -> bool: ...
    async def close(self) -> None: ...


def placeholders(values: Collection[object]) -> str:
    """For `IN (…)`."""
    return ", ".join("?" * len(values)) or "NULL"
