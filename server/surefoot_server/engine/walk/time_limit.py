"""A flow's `timeout`, which counts only the time that its run works."""

from collections.abc import Callable

from surefoot_server.engine.ports import Timer
from surefoot_server.engine.state import RunRecord
from surefoot_server.engine.walk.walk import Walk

# A crash forgets at most this many seconds of the time that a run has worked.
_SAVE_EVERY = 10.0
# A timer that is later than this shows that the machine was suspended.
_LATEST_TIMER = 5.0


class TimeLimit:
    __slots__ = ("_due", "_limit", "_now", "_record", "_since", "_timer", "_walk")

    def __init__(self, walk: Walk, record: RunRecord, limit: float) -> None:
        self._walk = walk
        self._record = record
        self._limit = limit
        self._now: Callable[[], float] = walk.ports.clock.now
        self._since = self._due = 0.0
        self._timer: Timer | None = None

    def start(self) -> None:
        self._since = self._now()
        if not self._record.timed_out:
            self._due = self._since + min(self._limit - self._record.worked, _SAVE_EVERY)
            self._timer = self._walk.ports.clock.call_at(self._due, self._tick)

    def stop(self) -> None:
        now, record = self._now(), self._record
        was_down = now > self._due + _LATEST_TIMER or self._walk.state.delayed_at > self._since
        if not was_down:
            record.worked = round(record.worked + max(0, now - self._since), 3)
        self.cancel()

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def reset(self) -> None:
        self.cancel()
        self._record.worked, self._record.timed_out = 0, False
        self.start()

    def _tick(self) -> None:
        if self._walk.dropped:
            return
        self.stop()
        if self._record.worked >= round(self._limit, 3):
            self._record.timed_out = True
            self._walk.notify()
        self.start()
        self._walk.state.save_run(self._record)
