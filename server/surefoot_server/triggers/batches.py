"""Sending batches' commands, a few at a time."""

import asyncio

from surefoot_server.engine.ports import Clock, wait_until
from surefoot_server.store import SqlStore

_LOOK_EVERY = 0.02


async def send_batches(store: SqlStore, clock: Clock) -> None:
    changed = asyncio.Event()
    with store.watch("batches", changed):
        while True:
            changed.clear()
            times = [await store.batches.advance(it) or 0 for it in await store.batches.unsent()]
            due = max(min(times), clock.now() + _LOOK_EVERY) if times else None
            await wait_until(clock, due, changed)


async def finish_batch(store: SqlStore, clock: Clock, batch: str) -> None:
    """It sends as well as waits, since a command's own orchestrator has no `send_batches`."""
    while (due := await store.batches.advance(batch)) is not None:
        now = clock.now()  # It looks within a second, in case the batch is stopped.
        await wait_until(clock, min(max(due, now + _LOOK_EVERY), now + 1), asyncio.Event())
