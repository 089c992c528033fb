"""What a kind's `run` knows of the attempt that it is running."""

import asyncio
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from surefoot_executors.kit.failure import Effect
from surefoot_executors.kit.log import Log
from surefoot_executors.kit.settings import Settings


@dataclass(kw_only=True, slots=True, repr=False, eq=False)
class Attempt:
    # The step's `with` values.
    inputs: dict[str, Any] = field(default_factory=dict)
    inputs_json: str = "{}"
    # The same for every attempt at this step of this run: an idempotency key.
    step_key: str = ""
    run_id: str = ""
    path: str = ""
    number: int = 1
    # An unknown outcome of this attempt would need nobody, since the step is safe to run again.
    idempotent: bool = False
    traceparent: str = ""
    settings: Settings = field(default_factory=Settings)
    # What to report if the attempt is stopped, or raises something unexpected, right now.
    effect: Effect = "unknown"
    # Set when a stop is asked. A task is cancelled too, but a thread has to look.
    stopping: threading.Event = field(default_factory=threading.Event)
    # On the clock of `time.monotonic`.
    deadline: float | None = None
    lines: Log = field(default_factory=Log)

    def time_left(self) -> float | None:
        """Seconds until the attempt times out, or None if it has no limit."""
        return None if self.deadline is None else max(0.0, self.deadline - time.monotonic())

    def log(self, text: str, level: str = "info") -> None:
        """Adds a line to the step's log, at `debug`, `info`, `warning` or `error`. Thread-safe."""
        self.lines.add(str(text), level)

    def raise_if_stopping(self) -> None:
        """How a thread gives up. If it returned instead, that would be a success."""
        if self.stopping.is_set():
            raise asyncio.CancelledError
