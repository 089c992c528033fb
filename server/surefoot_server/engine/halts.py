"""Reasons to stop, which flow down the tree of steps.

A halt interrupts nothing by itself. Steps look at it before they start and whenever they are
woken, so an attempt in flight always gets to report. It holds no state either: it reads records,
so a later walk finds it as it was.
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
class Halt:
    # The earliest of this halt's own deadline and those around it.
    deadline: float = math.inf
    # The level that records call for, whatever the time.
    called_for: Callable[[], Level] = lambda: Level.NONE

    def level(self, now: float) -> Level:
        level = self.called_for()
        return max(level, Level.ABORT) if now >= self.deadline else level

    def until(self, deadline: float | None) -> "Halt":
        return self if deadline is None else Halt(min(deadline, self.deadline), self.called_for)

    def also(self, called_for: Callable[[], Level]) -> "Halt":
        return Halt(self.deadline, lambda: max(self.called_for(), called_for()))

    def cancel_only(self) -> "Halt":
        return Halt(
            called_for=lambda: Level.CANCEL if self.called_for() is Level.CANCEL else Level.NONE
        )
