"""Steps."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypeVar

import msgspec

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.state.attempts import Attempt, RetryEnded
from surefoot_server.engine.state.errors import Error, Reach
from surefoot_server.engine.state.kinds import (
    ActionState,
    ApprovalState,
    EventState,
    IfState,
    KindState,
    LoopState,
    ParallelState,
)
from surefoot_server.engine.state.layers import LayerStates, SuccessState
from surefoot_server.engine.state.record import Record
from surefoot_server.engine.state.undos import UndoState
from surefoot_server.engine.state.waits import Wait
from surefoot_server.flows.model import Declarations

K = TypeVar("K", bound=KindState)

StepStatus: TypeAlias = Literal[
    "queued",
    "running",
    "waiting",
    "success",
    "cached",
    "skipped",
    "failed",
    "failed_continued",
    "failed_handled",
    "stopped_flow",
    "outcome_unknown",
    "cancelled",
    "undone",
]


@dataclass(slots=True)
class Propagated:
    """What finished steps pass on to the steps around and after them, besides their outputs."""

    vars: dict[str, Json] = field(default_factory=dict)
    # A step failed and the flow went on.
    tolerated: bool = False
    # A step ended without anyone knowing its outcome, so nothing around it may be retried.
    unknown: bool = False
    # An error path ran in place of the rest of the branch, which ends with `last_output`.
    ends_branch: bool = False
    last_output: Json = None

    def __bool__(self) -> bool:
        return bool(self.vars or self.tolerated or self.unknown or self.ends_branch)

    def add(self, other: "Propagated") -> None:
        self.vars.update(other.vars)
        self.add_flags(other)
        if other.ends_branch:
            self.ends_branch, self.last_output = True, other.last_output

    def add_flags(self, other: "Propagated") -> None:
        self.tolerated |= other.tolerated
        self.unknown |= other.unknown


class StepExit(Record):
    """How control left a step."""

    way: Literal["next", "fail", "stop", "interrupted"] = "next"
    # With `fail`: the step's own error, or one from its error path.
    error: Error | None = None
    reach: Reach = "propagate"


class StepRecord(Record, weakref=True):
    # The top run of the tree of subflows, the path from there, and the tries of the enclosing
    # scopes. Together they are the record's key.
    root: str = ""
    path: str = ""
    tries: str = ""
    run: str = ""
    id: str = ""
    name: str = ""
    kind: str = ""
    # The step's values see this as the present, so they come out the same on every walk.
    started_at: float = 0
    position: int = 0
    # The enclosing step, and its position if it is in the same run.
    parent_path: str = ""
    parent_position: int = 0
    # It belongs to an `undo` or a `finally`, which go on in a run that is being cancelled.
    is_cleanup: bool = False
    # If it ended undecided: the parts of the run that it is in, whose undos must wait for it.
    part: str = ""

    status: StepStatus = "running"
    wait: Wait | None = None
    ended_at: float | None = None
    exit: StepExit | None = None
    # For people to read: JSON text with secrets masked. The engine works the values out again.
    shown_inputs: str = ""
    inputs_masked: bool = False
    output: Json = None
    error: Error | None = None
    # Its own failures before a resume, if no attempt has them. Errors elsewhere still point here.
    earlier_errors: list[Error] = []
    propagated: Propagated | None = None
    # The `tries` of each step inside it that later steps can read, by id.
    inner: dict[str, str] = {}

    attempts: list[Attempt] = []
    retry_ended: RetryEnded | None = None
    # Which resume of the run last entered the step, and how many attempts there were then.
    resumes: int = 0
    earlier_attempts: int = 0
    # From each time that it ended to the resume that entered it again.
    idle: list[tuple[float, float]] = []

    # The keys in whose queues it has a place.
    permits: list[str] = []
    kind_state: KindState | None = None
    layers: LayerStates = msgspec.field(default_factory=LayerStates)

    def state(self, kind: type[K]) -> K:
        """The state of the step's kind, which is made on first use."""
        if not isinstance(self.kind_state, kind):
            self.kind_state = kind()
        assert isinstance(self.kind_state, kind)
        return self.kind_state

    @property
    def holder(self) -> str:
        """Names the step among the permits of its run."""
        return f"{self.path} {self.tries}"

    @property
    def current_attempts(self) -> list[Attempt]:
        """Those since the run was last resumed."""
        return self.attempts[self.earlier_attempts :]

    @property
    def unknown_attempts(self) -> list[Attempt]:
        """Several only for an idempotent step, where a decision on the last one covers all."""
        return [it for it in self.current_attempts if it.effect == "unknown" and not it.decision]

    @property
    def open_attempt(self) -> Attempt | None:
        """The attempt that is in flight or is being judged. None if a new one is due."""
        attempts = self.attempts
        is_open = len(attempts) > self.earlier_attempts and attempts[-1].retry_at is None
        return attempts[-1] if is_open else None

    @property
    def finished(self) -> bool:
        """Control went on to the next step, so no resume comes back here."""
        return self.exit is not None and self.exit.way == "next"

    @property
    def succeeded(self) -> Literal["success", "cached"] | None:
        success = self.layers.success
        return None if success is None else "cached" if success.cached else "success"

    @property
    def undecided(self) -> bool:
        return isinstance(self.kind_state, ActionState) and self.kind_state.undecided

    @property
    def declarations(self) -> Declarations | None:
        return self.kind_state.declarations if isinstance(self.kind_state, ActionState) else None

    @property
    def unusable_output(self) -> Error | None:
        return self.kind_state.unusable_output if isinstance(self.kind_state, ActionState) else None

    @property
    def loop(self) -> LoopState | None:
        return self.kind_state if isinstance(self.kind_state, LoopState) else None

    @property
    def awaits_approval(self) -> bool:
        state = self.kind_state
        return isinstance(state, ApprovalState) and self.wait is not None and state.answer is None

    def new_error(self, code: str, message: str, details: Json = None, setting: str = "") -> Error:
        """An error that arises here."""
        details_json = data.sketch(details) if details else "{}"
        place = self.id, self.name, len(self.attempts)
        return Error(code, message, *place, details_json, self.path, self.tries, setting)

    def clear_error(self) -> None:
        error, self.error = self.error, None
        if error and (error.path, error.tries) == (self.path, self.tries):
            known = [*self.earlier_errors, *(it.error for it in self.attempts if it.error)]
            if all((it.code, it.message) != (error.code, error.message) for it in known):
                self.earlier_errors.append(error)

    def _forget_success(self) -> None:
        layers, undo = self.layers, self.layers.undo
        layers.redo = False
        if undo and undo.undone:
            layers.undo, layers.waited = UndoState(undo.generation + 1, undo.times), False
            if self.kind == "flow":  # It gets a new run, and does not go on with the old one.
                self.attempts[-1].retry_at = self.attempts[-1].ended_at
        elif layers.in_error_path and not self.succeeded:  # What was undone is in that path.
            assert self.error
            self.output = {"error": self.error.as_data()}
            return
        layers.success, layers.in_error_path = None, False
        self.output, self.propagated, self.inner = None, None, {}
        self.earlier_attempts = len(self.attempts)
        if not isinstance(self.kind_state, IfState):
            self.kind_state = None

    def reopen(self, resumes: int, now: float) -> None:
        """Readies a step that did not finish for a resume. Its successes stand."""
        self.resumes = resumes
        if self.ended_at is not None:
            self.idle.append((self.ended_at, now))
        self.exit = self.ended_at = self.wait = None
        if self.propagated:  # A run resumes only when all of its outcomes are known.
            self.propagated.unknown = False
        if self.layers.redo:
            self._forget_success()
        if self.layers.in_error_path:
            return
        decision = self.attempts[-1].decision if self.current_attempts else None
        if decision and decision.verdict == "succeeded" and not self.succeeded:
            self.layers.success = SuccessState()
        self.status = "running"
        self.earlier_attempts = len(self.attempts)
        self.clear_error()
        self.retry_ended = self.layers.deadline = None
        is_spent = isinstance(self.kind_state, ParallelState | ApprovalState | EventState)
        if is_spent and not self.succeeded:
            self.kind_state = None
