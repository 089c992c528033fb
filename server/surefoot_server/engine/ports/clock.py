"""The time of day, real or virtual."""

import asyncio
from collections.abc import Callable
from typing import Protocol


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now(self) -> float: ...
    def call_at(self, when: float, callback: Callable[[], None]) -> Timer: ...


async def wait_until(clock: Clock, when: float | None, event: asyncio.Event) -> None:
    """Waits for the event, and sets it at `when` if nothing else has."""
    timer = None if when is None else clock.call_at(when, event.set)
    try:
        await event.wait()
    finally:
        if timer:
            timer.cancel()


async def sleep(clock: Clock, seconds: float) -> None:
    await wait_until(clock, clock.now() + seconds, asyncio.Event())
