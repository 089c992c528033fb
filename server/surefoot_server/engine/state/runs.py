"""Runs."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from surefoot_server.data import Json
from surefoot_server.engine.state.errors import Error, Reach
from surefoot_server.engine.state.permits import Claim
from surefoot_server.engine.state.record import Record
from surefoot_server.engine.state.values import StoredValue
from surefoot_server.engine.state.waits import Wait

RunStatus: TypeAlias = Literal[
    "queued",
    "running",
    "waiting",
    "outcome_unknown",
    "success",
    "completed_with_errors",
    "skipped",
    "failed",
    "cancelled",
]
# Why a run is not walked. A person releases a `backup`; the others are tried at each start.
Hold: TypeAlias = Literal["backup", "missing_key", "newer_data"]


class Stop(Record):
    """A step's `stop_if` was true. The run's record has its output."""

    outcome: Literal["success", "skipped", "error"]
    error: Error | None = None


class Paused(Record):
    """What a run's end overwrites, and a resume after a failed undo has to put back."""

    error: Error | None = None
    stop: Stop | None = None
    timed_out: bool = False


class FailedUndo(Record):
    error: Error
    # The run that was undoing.
    run: str
    # All that had not ended, subflows first.
    runs: dict[str, Paused] = {}


class Trial(Record):
    """The one step that a run of a draft tries, and the run whose outputs it sees."""

    path: str
    run: str


class BreakerPolicy(Record):
    failures: int
    cooldown: float


@dataclass(frozen=True, slots=True)
class Breaker:
    failures: int = 0
    open_until: float | None = None


@dataclass(frozen=True, slots=True)
class FlowStatus:
    # 0 if none is published.
    latest: int
    paused: bool
    retired: bool


@dataclass(slots=True)
class Arguments:
    """What a run was started with. Kept apart from its record, which changes often."""

    # An object, or a StoredValue.
    inputs: Json = field(default_factory=dict)
    vars: dict[str, Json] = field(default_factory=dict)
    server_vars: dict[str, Json] = field(default_factory=dict)
    # Format 1 stored only a masked copy of a subflow's inputs.
    incomplete: bool = False


class RunRecord(Record, weakref=True):
    id: str = ""
    root: str = ""
    flow: str = ""
    # A draft's is below 0.
    version: int = 0
    created_at: float = 0
    started_by: str = ""
    # For a subflow: the run that called it, and the position and tries of the step that did.
    parent: str = ""
    parent_position: int = 0
    caller_tries: str = ""
    # The tries of its own top-level steps.
    tries: str = ""
    # What the paths of its steps begin with: `child/` in a subflow.
    prefix: str = ""
    subflow_versions: dict[str, int] = {}
    no_cache: bool = False
    # The named token that started it.
    token: str = ""
    replay_of: str = ""
    replayed_as: list[str] = []
    # Of a top-level run: the replays of its subflows, and the secrets that it or they have read.
    subflow_replays: list[str] = []
    secret_names: list[str] = []
    labels: dict[str, str] = {}
    # The due time of its schedule, and whether that was made up for later on request.
    scheduled_for: float | None = None
    backfill: bool = False
    # When it began to work, and `run.last_success` as of then, if its flow reads that.
    started_at: float | None = None
    last_success: StoredValue | None = None

    # What it has to pass before it starts, whether it has, and the keys of its permits.
    claims: list[Claim] = []
    # The claim of its flow's `concurrency`, which a resume has to make again.
    concurrency: Claim | None = None
    breaker: BreakerPolicy | None = None
    admitted: bool = True
    permits: list[str] = []

    status: RunStatus = "queued"
    ended_at: float | None = None
    output: Json = None
    # Set as soon as the steps have failed, while the flow's handler may still be running.
    error: Error | None = None
    reach: Reach = "propagate"
    # What it passes on to its caller: see `Propagated`.
    tolerated: bool = False
    unknown: bool = False
    waits: list[Wait] = []
    needs_person: bool = False

    # When to walk it next. A run that is `live` is being walked, so if its owner goes, the next
    # owner walks it at once.
    wake_at: float | None = None
    live: bool = False
    hold: Hold | None = None

    cancelling: bool = False
    stop: Stop | None = None
    worked: float = 0
    timed_out: bool = False
    resumes: int = 0
    handler_retries: int = 0
    # Of a top-level run: a resume has changed its version or its records.
    repaired: bool = False
    trial: Trial | None = None
    # The status that it is to end with, while it runs its undos and its `finally`.
    ending: RunStatus | None = None
    # From here on a cancellation no longer changes that status.
    in_finally: bool = False
    # How often it has been through its `finally`.
    endings: int = 0
    no_undo: bool = False
    # The position of its first step that has been undone: since the last resume, and before.
    undone_from: int | None = None
    redo_from: int | None = None
    # Of a top-level run. `awaited` has the path and tries of each step that undos wait for.
    has_undos: bool = False
    awaited: list[tuple[str, str]] = []
    # A failed undo is `halting` while attempts are still in flight, and no new step begins.
    halting: FailedUndo | None = None
    failed_undo: FailedUndo | None = None
    undo_resumes: int = 0
    # The stored record could not be read, and this one stands in for it.
    damaged: bool = False

    def relative_tries(self, tries: str) -> str:
        """A step's `tries`, as they are shown from this run."""
        return " ".join(mark.removeprefix(self.prefix) for mark in tries.split())

    def reopen(self) -> None:
        """Makes the next walk go on from the steps that failed."""
        self.resumes += 1
        self.status = "running"
        self.ended_at = self.error = self.stop = self.output = None
        self.cancelling = self.timed_out = self.no_undo = self.in_finally = False
        self.redo_from = min(filter(None, (self.redo_from, self.undone_from)), default=None)
        self.ending = self.undone_from = None
        self.worked = 0


@dataclass(slots=True)
class NewRun:
    record: RunRecord
    arguments: Arguments


@dataclass(slots=True)
class LogEntry:
    path: str
    time: float
    level: str
    text: str
    attempt: int = 0
    tries: str = ""
    run: str = ""
