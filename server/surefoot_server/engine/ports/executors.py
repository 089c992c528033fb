"""The executors, as the engine sees them."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from surefoot_server.data import Json
from surefoot_server.engine.state import Attempt, Effect, StepRecord
from surefoot_server.expressions import Value
from surefoot_server.flows.model import PluginKind


@dataclass(slots=True)
class Assignment:
    """What an executor is asked to do. Every attempt at a step gets the same."""

    kind: str
    config_json: str
    inputs_json: str
    step_key: str
    # Works out a value as the step would, with some more names, for a mock's expressions.
    evaluate: Callable[[Value, Mapping[str, Json]], Awaitable[Json]]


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
    # In place of `output`, for one that is too large to parse unless a step reads it.
    output_json: str = ""


@dataclass(slots=True)
class LogLine:
    number: int
    time: float
    level: str
    text: str


class Recorder(Protocol):
    """Where a call puts what arrives before the outcome does."""

    def log(self, lines: Sequence[LogLine]) -> None: ...
    async def save_page(self, start: int, count: int, items_json: str) -> None:
        """The pages make up the `paged_list` that is named by the attempt's id."""

    async def wait_for_room(self, size: int) -> None:
        """Waits until the disk can take an output of this size."""

    async def commit(self) -> None:
        """Waits until the run's records are on disk."""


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
    def acknowledge(self) -> None:
        """Lets the executor forget the outcome, which is now on disk."""


@dataclass(frozen=True, slots=True)
class KnownOutcome:
    """A call whose outcome is plain without asking."""

    known: Outcome

    async def outcome(self) -> Outcome:
        return self.known

    def stop(self) -> None:
        pass

    def acknowledge(self) -> None:
        pass


class Executors(Protocol):
    @property
    def draining(self) -> bool:
        """The server is shutting down, and so serves no kind."""

    def serves(self, route: str) -> bool:
        """`state.route_of` gives a step's route."""

    def starts(self, route: str) -> bool:
        """Whether the orchestrator starts an executor for it by itself."""

    def newly_served(self) -> AsyncIterator[str]:
        """Each route that is served now, and from then on each that comes to be."""

    def kinds(self) -> Mapping[str, PluginKind]: ...
    def queue(self, route: str, flow: str, root: str, on_change: Callable[[], None]) -> Ticket: ...
    def call(
        self,
        flow: str,
        step: StepRecord,
        attempt: Attempt,
        assignment: Assignment,
        recorder: Recorder,
    ) -> Call:
        """Sends a committed attempt, or collects it if it was sent before."""

    def late_call(self, step: StepRecord, attempt: Attempt, recorder: Recorder) -> Call:
        """Collects an attempt that was given up on. Never starts it."""

    def has_ended(self, attempt: Attempt) -> bool:
        """Whether the executor that had the attempt is known to be gone, without asking it."""
