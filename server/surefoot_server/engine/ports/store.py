"""The store's contract. tests/store/ holds every store to it.

It has four parts. **Run state** is changed only by the run's owner. Everyone else posts to the
run's **inbox**. **Permits** are the one way for runs to wait on each other. **Committed reads**
never see an object that a walk holds.

The policy for errors:

- A passing fault (a full disk, a lock, a lost connection) makes a run's `commit` wait and try
  again. A read raises StoreUnavailable, and a request from outside is refused with nothing written.
- A record that cannot be read raises Damaged, and one that can never be written raises Unwritable.
  Both are faults of one run, and hold up no other.
- A record from a newer version raises NewerData, and a sealed one without its key MissingKey.
  The run is then left as it is.
- In a cluster, opening or committing a run of another node raises NotOwned.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Literal, Protocol, TypeAlias

from surefoot_server.data import Json, LargeList
from surefoot_server.engine.state import (
    Arguments,
    ArmedUndo,
    AuditEntry,
    Breaker,
    BreakerPolicy,
    CacheEntry,
    Claim,
    Command,
    Envelope,
    Error,
    FlowStatus,
    Hold,
    Iteration,
    LogEntry,
    LoopState,
    NewRun,
    Permit,
    RequestKey,
    RunRecord,
    Standing,
    StepRecord,
    StoredValue,
)
from surefoot_server.flows.model import Flow
from surefoot_server.problems import Refused, refusal
from surefoot_server.secrets import RunSecrets

# Steps that control has not left, that a resume would enter, or that are listed for reconciliation.
StepFilter: TypeAlias = Literal["unended", "unfinished", "undecided"]


class StoreUnavailable(OSError):
    """A fault of the database that may pass. `code` is `disk_full` or `database_unavailable`."""

    def __init__(self, code: str, cause: str, hint: str) -> None:
        super().__init__(cause)
        self.code = code
        self.hint = hint

    def refusal(self, consequence: str) -> Refused:
        return refusal(
            self.code, f"the database cannot be used ({self}), so {consequence}", self.hint
        )


class Damaged(Exception):
    """A walk cannot get back to where it was. No layer handles this, and the run fails."""

    def __init__(self, error: Error) -> None:
        super().__init__(error.message)
        self.error = error


class Unwritable(Exception):
    """The database rejects a run's latest saves, which are therefore lost."""


class NotOwned(Exception):
    """Another node may own the run now. Its saves that were not yet written are lost."""


class NewerData(Exception):
    code = "newer_data"
    message = "its records were written by a newer version of Surefoot"
    hint = "Upgrade Surefoot."


class RunState(Protocol):
    """One top-level run and its subflows, as their owner holds them.

    Saving is instant, and `commit` waits for the disk. What is on disk is always all that had been
    saved at some await. Loading a record gives the same object for as long as anyone holds it.
    """

    root: RunRecord
    secrets: RunSecrets
    # Something was loaded as its masked copy, so the run may be cancelled and nothing else.
    missing_key: bool
    # Some value of the run is a StoredValue.
    has_stored_values: bool

    async def commit(self) -> None: ...
    def after_commit(self, callback: Callable[[], None]) -> None:
        """Calls back once all that is saved by the next await is on disk."""

    @property
    def backlogged(self) -> bool:
        """Whether to wait for a commit before saving more."""

    @property
    def delayed_at(self) -> float:
        """When a passing fault last kept the run's saves from the disk."""

    async def run(self, run_id: str) -> RunRecord | None: ...
    async def unended_runs(self) -> list[RunRecord]:
        """Subflows first."""

    async def arguments(self, run: RunRecord) -> Arguments: ...
    def replace_arguments(self, arguments: Arguments) -> None:
        """Of the top-level run."""

    def save_run(self, run: RunRecord) -> None: ...
    def add_subflow(self, new: NewRun) -> None: ...
    def add_top_level_run(self, new: NewRun) -> None:
        """Accepts another run, in the same commit as this one's saves."""

    async def step(self, path: str, tries: str) -> StepRecord | None: ...
    async def steps_at(self, path: str) -> list[StepRecord]:
        """Its tries, in order."""

    async def find_steps(self, which: StepFilter) -> list[StepRecord]:
        """In the order reached, less those that cannot be read."""

    def step_summaries(self) -> AsyncIterator[StepRecord]:
        """Committed copies of all, in the order reached, without their values."""

    def iterations(self, loop_id: str) -> AsyncIterator[Iteration]:
        """Those that are committed, without their outputs."""

    def save_step(self, step: StepRecord) -> None: ...
    def save_log(self, entry: LogEntry) -> None: ...

    def save_audit(self, entry: AuditEntry) -> None: ...
    def prepare_undo(self, step: StepRecord, part: str, seen: Json) -> None: ...
    def arm_undo(self, step: StepRecord, result: Json) -> None:
        """Gives the step's prepared undo the next turn. The step must be saved with it."""

    def disarm_undo(self, step: StepRecord) -> None: ...
    def disarm_undos(self, part: str, after: int) -> None:
        """All whose part begins with `part`, and whose turn is above `after`."""

    async def next_undo(self, part: str, after: int, before: int | None) -> ArmedUndo | None:
        """The committed one of those with the highest turn, below `before`."""

    def save_iteration(self, loop: LoopState, iteration: Iteration) -> None: ...
    def save_page(self, name: str, start: int, count: int, items_json: str) -> None: ...
    async def items(self, large: LargeList, start: int) -> list[Json]:
        """The items from `start` to the end of their page."""

    def store_value(self, value: Json) -> StoredValue: ...
    def store_json(self, text: str) -> StoredValue: ...
    def store_shown(self, masked: str) -> str:
        """Gives what a step's record is to have as its `shown_inputs`."""

    async def load(self, value: Json) -> Json:
        """The value itself, if this is a StoredValue."""

    def has_room_for(self, size: int) -> bool:
        """Ask before saving much at once: a save that does not fit holds up every other."""

    async def cache_entry(self, key: str) -> CacheEntry | None: ...
    def save_cache_entry(self, entry: CacheEntry) -> None: ...
    def borrow(self, owner: str) -> None:
        """Notes that the run refers to large values of another, which must outlive it."""

    async def acquire(self, claim: Claim, holder: str) -> Standing:
        """Joins the key's queue, unless the holder is in it. Commits the run's saves too."""

    def release(self, key: str, holder: str) -> None:
        """Leaves the key's queue, and lets the next through."""

    def release_all(self, but: Collection[str]) -> None:
        """Gives up every place that the run has, except those of these holders."""

    def dismiss(self, key: str) -> None:
        """Removes all who wait for the key. They and its holders are told to look again."""

    async def acquire_rate(self, claim: Claim, holder: str, now: float) -> Standing:
        """As `acquire`, for a key whose places stay taken for a time after their use."""

    def count_start(self, key: str, holder: str, until: float) -> None:
        """Gives up a permit from `acquire_rate`, whose place stays taken until then."""

    def pause_rate(self, key: str, until: float) -> None: ...

    async def await_event(self, key: str, holder: str, now: float) -> str | None:
        """The JSON of the event that the holder has been handed. Else it queues for the next."""

    def take_event(self, key: str, holder: str) -> None:
        """Uses the holder's event up. `release` would pass it on instead."""

    async def last_success(self, run: RunRecord) -> RunRecord | None:
        """A copy of the latest success with this run's flow and concurrency key."""

    def note_success(self, run: RunRecord) -> None:
        """Makes it that success, which retention keeps, unless a later one is."""

    def count_outcome(self, run: RunRecord, policy: BreakerPolicy) -> None:
        """Updates the circuit breaker of an ended run's flow. Closing it dismisses its queue."""

    def take(self, envelope: Envelope, answer: str | Refused = "") -> None:
        """Removes a message from the inbox and answers it, in the commit that acts on it."""


class Store(Protocol):
    # Flows

    async def flow(self, name: str, version: int) -> Flow: ...
    async def flow_status(self, name: str) -> FlowStatus: ...
    async def has_version(self, name: str, version: int) -> bool:
        """A draft's version is below 0."""

    # Requests from outside. Each is carried out once, or refused with nothing written.

    async def accept(self, new: NewRun, keys: Sequence[RequestKey]) -> str:
        """Stores a run with its places in queues. Gives its id, or that of an earlier request's."""

    async def send(self, command: Command, key: RequestKey) -> str:
        """Posts a command, and waits for its owner's answer."""

    async def send_event(
        self, key: str, value: Json, keys: Sequence[RequestKey], taker: Permit | None = None
    ) -> str:
        """Gives the top-level run whose step was handed it, or nothing if it is kept.

        With a `taker`, it is for that step alone, and is refused unless the step waits for it.
        """

    async def earlier_answer(self, keys: Sequence[RequestKey]) -> str | None:
        """What a request with one of these keys was answered, if one has been carried out."""

    # For the runs' owner. What is listed here is only of the runs that it owns.

    def owns(self, root: str) -> bool: ...
    async def commit(self) -> None:
        """Waits until all saves so far, of every run, are on disk or are lost."""

    def open(
        self, root: str, accepted: NewRun | None = None
    ) -> AbstractAsyncContextManager[RunState | None]:
        """All who have a run open share its state. `accepted` spares reading a new run."""

    async def inbox(self, limit: int) -> list[Envelope]:
        """Commands first, and otherwise oldest first."""

    async def refuse(self, envelope: Envelope, refused: Refused) -> None:
        """Takes and answers a message whose run cannot be opened."""

    async def hold(self, root: str, hold: Hold) -> None:
        """Stops a run from falling due, without touching its records."""

    async def give_up(self, root: str) -> None:
        """Marks a run as failed without touching its records."""

    async def recover(self) -> None:
        """Makes due the runs that their last owner was walking, or could not open."""

    async def due(
        self, now: float, limit: int, flow: str = "", among: Collection[str] | None = None
    ) -> list[str]:
        """Longest due first."""

    async def flows_with_timers(self) -> list[str]: ...
    async def next_due(self, among: Collection[str] | None = None) -> float | None: ...
    async def count_queued(self) -> int:
        """Runs that have not begun, and steps for which no executor is ready."""

    async def interrupted(self) -> list[str]:
        """The runs that `recover` made due, and that have not been walked since."""

    async def undecided_roots(self) -> list[str]: ...
    async def next_unwritable(self) -> tuple[str, Exception]:
        """Waits for a run to lose its latest saves."""

    def watch(
        self, topic: Literal["inbox", "due"], event: asyncio.Event
    ) -> AbstractContextManager[None]:
        """Sets the event whenever there may be a new message, or a new due time."""

    # What runs share

    async def dismiss(self, key: str) -> None: ...
    async def copy_of_run(self, run_id: str) -> tuple[RunState, RunRecord] | None:
        """Any node's run as it is committed, with its true values. It is only to be read."""

    async def peek_step(self, permit: Permit) -> StepRecord | None:
        """A committed copy of the step that has this permit, without its values."""

    async def count_waiting(self, prefix: str) -> dict[str, int]:
        """How many wait for each key that begins with this."""

    async def breaker(self, flow: str) -> Breaker: ...
