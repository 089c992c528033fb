"""Lets a new server take a data folder from one that is only waiting for its attempts to end.

Executors outlive the old server, so the new one collects those attempts. Each side tells the other
what it is doing by holding a file's lock.
"""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from surefoot_server import locks

_DRAINING = "draining"
_SUCCESSOR = "successor"
_LOOK_EVERY = 0.05
_LEAVES_WITHIN = 20.0


class Handover:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: list[int] = []

    async def take_over(self) -> None:
        """If the folder's owner is draining, asks it to leave and waits until it has."""
        try:
            with suppress(OSError):  # Opening the folder says what is wrong with it.
                async with asyncio.timeout(_LEAVES_WITHIN):
                    while self._is_held(_DRAINING):
                        if not self._held:
                            self._take(_SUCCESSOR)
                        await asyncio.sleep(_LOOK_EVERY)
        finally:
            self.close()

    async def wait_for_successor(self) -> None:
        while True:
            with suppress(OSError):
                if not self._held:
                    self._take(_DRAINING)
                if self._is_held(_SUCCESSOR):
                    return
            await asyncio.sleep(_LOOK_EVERY)

    def close(self) -> None:
        """Call it once the folder is free."""
        while self._held:
            os.close(self._held.pop())

    def _take(self, name: str) -> None:
        if (lock := locks.take(self._folder / name)) is not None:
            self._held.append(lock)

    def _is_held(self, name: str) -> bool:
        with (self._folder / name).open() as file:
            return locks.is_held(file.fileno())
