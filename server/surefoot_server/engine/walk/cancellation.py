"""Reasons to stop, which pass down the tree of steps.

Cancellation is cooperative. Steps check it before they start and whenever they are woken, so an
attempt in flight always gets to report. It is read from records, so a later walk finds it too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum


class Level(IntEnum):
    NONE = 0
    # Start nothing more and end waits: a sibling failed, or `stop_if` was true.
    DRAIN = 1
    # Also stop running attempts: time ran out.
    ABORT = 2
    # Also stop waiting for an unknown outcome to be decided.
    CANCEL = 3


@dataclass(frozen=True, slots=True)
class Cancellation:
    # The earliest of the time limits that apply.
    deadline: float = math.inf
    # The level that records call for, whatever the time.
    requested: Callable[[], Level] = lambda: Level.NONE

    def level(self, now: float) -> Level:
        level = self.requested()
        return max(level, Level.ABORT) if now >= self.deadline else level

    def until(self, deadline: float | None) -> "Cancellation":
        if deadline is None:
            return self
        return Cancellation(min(deadline, self.deadline), self.requested)

    def also(self, requested: Callable[[], Level]) -> "Cancellation":
        return Cancellation(self.deadline, lambda: max(self.requested(), requested()))

    def cancel_only(self) -> "Cancellation":
        """Ignores time limits and failed siblings."""
        return Cancellation(
            requested=lambda: Level.CANCEL if self.requested() is Level.CANCEL else Level.NONE
        )
