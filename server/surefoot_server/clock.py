"""The time of day, and timers that follow it."""

import asyncio
import time
from collections.abc import Callable

# The loop's timers do not notice a machine that sleeps, or a clock that is set.
_LOOK_EVERY = 60.0


class SystemClock:
    def now(self) -> float:
        return _now()

    def call_at(self, when: float, callback: Callable[[], None]) -> "_Timer":
        return _Timer(when, callback)


def _now() -> float:
    return time.time_ns() // 1_000_000 / 1000


class _Timer:
    __slots__ = ("_callback", "_handle", "_when")

    def __init__(self, when: float, callback: Callable[[], None]) -> None:
        self._when = when
        self._callback = callback
        self._set()

    def cancel(self) -> None:
        self._handle.cancel()

    def _set(self) -> None:
        delay = min(max(self._when - time.time(), 0.001), _LOOK_EVERY)
        self._handle = asyncio.get_running_loop().call_later(delay, self._look)

    def _look(self) -> None:
        if _now() >= self._when:
            self._callback()
        else:
            self._set()
