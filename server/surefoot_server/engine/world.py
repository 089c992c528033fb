"""All that the engine needs from outside.

Production gives it the system clock, SQLite on disk and gRPC. A flow test gives it a virtual clock,
SQLite in memory and mocks.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from surefoot_server.data import Json, LargeList
from surefoot_server.engine.records import (
    Arguments,
    Attempt,
    Breaker,
    CacheEntry,
    Effect,
    Hold,
    Iteration,
    LogEntry,
    RunRecord,
    StepRecord,
)
from surefoot_server.expressions import Sandbox
from surefoot_server.flows.model import Flow, PluginKind
from surefoot_server.secrets import Secrets


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now(self) -> float: ...
    def call_at(self, when: float, callback: Callable[[], None]) -> Timer: ...


class Records(Protocol):
    """Saving is instant, and `commit` waits for the disk.

    What is on disk is always all that had been saved at some await. Reading by key sees every save,
    and gives the very object that any other holder of that record has. Searches see commits only.
    """

    # Told of a top-level run that has lost its latest saves, since one of them cannot be stored.
    on_unwritable: Callable[[str, Exception], None]

    async def commit(self) -> None: ...
    @property
    def backlogged(self) -> bool: ...

    def flow(self, name: str, version: int) -> Flow: ...
    def latest_version(self, name: str) -> int | None: ...
    def flow_names(self) -> list[str]: ...

    def run(self, run_id: str) -> RunRecord | None: ...
    def save_run(self, run: RunRecord) -> None: ...
    def set_aside(self, run_id: str) -> None:
        """Keeps a run whose record cannot be read from ever falling due."""

    def arguments(self, run: RunRecord) -> Arguments: ...
    def save_arguments(self, run: RunRecord, arguments: Arguments) -> None: ...
    def step(self, root: str, path: str, tries: str) -> StepRecord | None: ...
    def save_step(self, step: StepRecord) -> None: ...
    def save_log(self, entry: LogEntry) -> None: ...
    def save_iteration(self, loop: StepRecord, iteration: Iteration) -> None: ...
    def loop_output(self, loop: StepRecord, length: int) -> LargeList: ...
    def items(self, large: LargeList, start: int) -> list[Json]:
        """The items from `start` to the end of their page."""

    def cache_entry(self, key: str) -> CacheEntry | None: ...
    def save_cache_entry(self, entry: CacheEntry) -> None: ...
    def borrow(self, root: str, owner: str) -> None:
        """Notes that one run refers to a large list of another, which must outlive it."""

    def breaker(self, flow: str) -> Breaker: ...
    def save_breaker(self, breaker: Breaker) -> None: ...

    def due_runs(self, now: float, limit: int) -> list[str]: ...
    def due_runs_of(self, flow: str, now: float, limit: int) -> list[str]: ...
    def next_due(self) -> float | None: ...
    def held_runs(self, flow: str, hold: Hold, limit: int) -> list[str]:
        """Oldest first, less those whose previous run has not ended."""

    def flows_with_held_runs(self) -> list[str]: ...
    def unended_runs(self, root: str) -> list[RunRecord]: ...
    def unended_steps(self, root: str) -> list[StepRecord]: ...
    def undecided_steps(self, root: str | None) -> list[StepRecord]: ...
    def last_step_at(self, root: str, path: str) -> StepRecord | None: ...


@dataclass(slots=True)
class Assignment:
    """What an executor is asked to do. Every attempt at a step gets the same."""

    kind: str
    config_json: str
    inputs_json: str
    step_key: str
    # What the step's expressions see, for a mock that answers with one.
    names: Mapping[str, Json]


@dataclass(slots=True)
class Outcome:
    """How an attempt ended.

    `unusable`: it succeeded, but its output cannot be used. `abandoned`: it did not stop in time.
    `not_started`: it never ran and never will, so it was no attempt at all.
    """

    kind: Literal["success", "unusable", "failure", "abandoned", "lost", "not_started"]
    output: Json = None
    code: str = ""
    message: str = ""
    details: Json = field(default_factory=dict)
    retryable: bool = False
    retry_after: float | None = None
    effect: Effect = "unknown"
    # The executor was given up on, but may yet say what happened.
    may_report: bool = False


@dataclass(slots=True)
class LogLine:
    number: int
    time: float
    level: str
    text: str


class Ticket(Protocol):
    """A place in the queue for an executor and, once granted, a share of its capacity."""

    @property
    def granted(self) -> bool: ...
    def assign(self, attempt: Attempt) -> None:
        """Writes into the attempt where it is about to be sent."""

    def release(self) -> None: ...


class Call(Protocol):
    async def outcome(self) -> Outcome: ...
    def stop(self) -> None: ...


class Executors(Protocol):
    # Told each kind that has just come to be served.
    on_serving: Callable[[str], None]

    def serves(self, kind: str) -> bool: ...
    def kinds(self) -> Mapping[str, PluginKind]: ...
    def queue(self, kind: str, root: str, on_change: Callable[[], None]) -> Ticket: ...
    def call(
        self,
        step: StepRecord,
        attempt: Attempt,
        assignment: Assignment,
        on_log: Callable[[Sequence[LogLine]], None],
    ) -> Call:
        """Sends a committed attempt, or collects it if it was sent before."""

    def late_outcome(self, step: StepRecord, attempt: Attempt) -> Awaitable[Outcome]:
        """Waits for the outcome of an attempt that was given up on. Never starts it."""


class Observer:
    """Hears what the engine has done, for metrics, traces and the server's own log."""

    def attempt_ended(self, step: StepRecord, attempt: Attempt) -> None: ...
    def step_ended(self, step: StepRecord) -> None: ...
    def run_ended(self, run: RunRecord) -> None: ...


@dataclass(frozen=True, slots=True)
class World:
    clock: Clock
    records: Records
    sandbox: Sandbox
    executors: Executors
    secrets: Secrets
    observer: Observer = field(default_factory=Observer)
    # How long an attempt has to stop before it is abandoned.
    grace: float = 5.0
