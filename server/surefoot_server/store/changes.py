"""Telling watchers that a run has changed on disk. A slow one holds up no commit."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from surefoot_server.store.writer import Key


class Changes:
    def __init__(self) -> None:
        self._watchers: dict[object, set[asyncio.Event]] = {}

    @contextmanager
    def watch(self, root: str, changed: asyncio.Event) -> Iterator[None]:
        self._watchers.setdefault(root, set()).add(changed)
        try:
            yield
        finally:
            self._watchers[root].remove(changed)
            if not self._watchers[root]:
                del self._watchers[root]

    def tell(self, keys: Iterable[Key]) -> None:
        if self._watchers:
            for root in {key[0] for key in keys} & self._watchers.keys():
                for changed in self._watchers[root]:
                    changed.set()
