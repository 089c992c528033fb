"""A clock that jumps to its next timer whenever nothing else can happen."""

import asyncio
import heapq
import itertools
import selectors
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")

START = 1_893_456_000.0  # 2030-01-01T00:00:00Z


@dataclass(order=True, slots=True)
class _Timer:
    when: float
    number: int
    callback: Callable[[], None] | None = field(compare=False)

    def cancel(self) -> None:
        self.callback = None


class VirtualClock:
    def __init__(self) -> None:
        self._now = START
        self._timers: list[_Timer] = []
        self._numbers = itertools.count()
        self._resting: list[tuple[float, asyncio.Future[None]]] = []

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Runs `work` on an event loop that this clock drives."""
        with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(_Idle(self))) as runner:
            return runner.run(work)

    def now(self) -> float:
        return self._now

    def call_at(self, when: float, callback: Callable[[], None]) -> _Timer:
        timer = _Timer(when, next(self._numbers), callback)
        heapq.heappush(self._timers, timer)
        return timer

    async def rest(self, until: float = float("inf")) -> None:
        """Lets all happen that will by `until`. With no `until`, it stops at the last event."""
        rested = asyncio.get_running_loop().create_future()
        self._resting.append((until, rested))
        await rested

    def advance(self) -> None:
        while self._timers and self._timers[0].callback is None:
            heapq.heappop(self._timers)
        self._resting.sort(key=lambda resting: resting[0])
        if self._timers and not (self._resting and self._resting[0][0] < self._timers[0].when):
            timer = heapq.heappop(self._timers)
            assert timer.callback
            self._now = max(self._now, timer.when)
            asyncio.get_running_loop().call_soon(timer.callback)
        elif self._resting:
            until, rested = self._resting.pop(0)
            self._now = self._now if until == float("inf") else max(self._now, until)
            if not rested.done():
                rested.set_result(None)
        else:
            raise RuntimeError("every task is waiting, and no timer is set")


class _Idle(selectors.SelectSelector):
    """The loop asks its selector to block exactly when it has nothing to do."""

    def __init__(self, clock: VirtualClock) -> None:
        super().__init__()
        self._clock = clock

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None or timeout > 0:
            self._clock.advance()
        return []
