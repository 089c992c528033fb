"""What the engine remembers. Times are seconds since the epoch."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from surefoot_server.data import Json
from surefoot_server.flows.model import Declarations

Effect: TypeAlias = Literal["none", "possible", "unknown"]
Reach: TypeAlias = Literal["propagate", "other_branches", "stop"]
Verdict: TypeAlias = Literal["succeeded", "failed", "retry"]
Hold: TypeAlias = Literal["circuit_breaker", "previous_run", "backup"]
RetryEnded: TypeAlias = Literal[
    "attempts_exhausted",
    "condition_false",
    "not_retryable",
    "not_safe_to_repeat",
    "outcome_unknown",
    "total_timeout",
    "disabled",
]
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
]


@dataclass
class Error:
    code: str
    message: str
    step_id: str | None = None
    step_name: str | None = None
    attempt: int = 0
    details: Json = field(default_factory=dict)

    def as_data(self) -> Json:
        """The error as expressions see it."""
        return {
            "code": self.code,
            "message": self.message,
            "stepId": self.step_id,
            "stepName": self.step_name,
            "attempt": self.attempt,
            "details": self.details,
        }


@dataclass
class Wait:
    reason: str
    path: str = ""
    until: float | None = None
    message: str = ""
    needs_person: bool = False
    # The kind of step for which no executor is ready.
    unserved_kind: str = ""
    # It is for another step of the same top-level run, whose own wait says what is needed.
    follows: bool = False


@dataclass
class Decision:
    """The settling of an unknown outcome."""

    verdict: Verdict
    source: Literal["person", "ask", "late_result"]
    time: float
    note: str = ""
    output: Json = None


@dataclass
class Attempt:
    """One attempt at an action or a transform, or one try of a scope or a subflow."""

    number: int
    started_at: float
    deadline: float | None = None
    ended_at: float | None = None
    error: Error | None = None
    # Set once it is decided that another attempt follows.
    retry_at: float | None = None
    # The next attempt stands in for this one, and does not use up a retry.
    repeated: bool = False

    # Where an action was sent. These are on disk before it is.
    id: str = ""
    executor: str = ""
    instance: str = ""
    # It may start this long after `started_at`, which is `start_before` on the executor's clock.
    start_within: float = 0
    start_before: float = 0
    lease: float = 0
    # What came back.
    effect: Effect | None = None
    retryable: bool = False
    retry_after: float | None = None
    lost: bool = False
    log_lines: int = 0
    # After an unknown outcome.
    may_report: bool = False
    stopped_at: float | None = None
    asked: bool = False
    decision: Decision | None = None
    late_result: Json = None

    # The try of a scope or subflow that this goes on with. Its own number, unless it is a resume.
    continues: int = 0
    child: str = ""


@dataclass
class Effects:
    """What finished steps pass on to the steps around and after them, besides their outputs."""

    vars: dict[str, Json] = field(default_factory=dict)
    # A step failed and the flow went on.
    tolerated: bool = False
    # A step ended without anyone knowing its outcome, so nothing around it may be retried.
    unknown: bool = False
    # A resume would repeat a step that is not safe to repeat.
    unsafe: bool = False
    # An error path ran in place of the rest of the branch, which ends with `last_output`.
    ends_branch: bool = False
    last_output: Json = None

    def add(self, other: "Effects") -> None:
        self.vars.update(other.vars)
        self.add_flags(other)
        if other.ends_branch:
            self.ends_branch, self.last_output = True, other.last_output

    def add_flags(self, other: "Effects") -> None:
        self.tolerated |= other.tolerated
        self.unknown |= other.unknown
        self.unsafe |= other.unsafe


@dataclass
class LoopProgress:
    total: int | None
    at_once: int
    counts: dict[str, int] = field(default_factory=dict)
    # The waves that need never be walked again: how many iterations, and what they add up to.
    done: int = 0
    done_counts: dict[str, int] = field(default_factory=dict)
    done_bytes: int = 0
    done_effects: Effects = field(default_factory=Effects)


@dataclass
class Iteration:
    index: int
    item: str
    started_at: float
    status: str = "running"
    ended_at: float | None = None
    output: Json = None


@dataclass
class StepRecord:
    # The top run of the tree of subflows, the path from there, and the tries of the enclosing
    # scopes. Together they are the record's key.
    root: str
    path: str
    tries: str
    run: str
    id: str
    name: str
    kind: str
    # The step's values see this as the present, so they come out the same on every walk.
    started_at: float
    position: int = 0
    status: StepStatus = "running"
    # The enclosing step, and its position if it is in the same run.
    parent_path: str = ""
    parent_position: int = 0
    ended_at: float | None = None
    # For people to read: JSON text with secrets masked. The engine works the values out again.
    shown_inputs: str = ""
    output: Json = None
    error: Error | None = None
    attempts: list[Attempt] = field(default_factory=list)
    retry_ended: RetryEnded | None = None
    wait: Wait | None = None
    declarations: Declarations | None = None
    undecided: bool = False

    # Which resume of the run last entered the step, and how many attempts there were then.
    resumes: int = 0
    earlier_attempts: int = 0

    # How far the step has got, in the order of the layers.
    begun: bool = False
    cache_key: str = ""
    deadline: float | None = None
    succeeded: Literal["success", "cached"] | None = None
    unusable_output: Error | None = None
    settled: bool = False
    stops: Literal["success", "skipped", "error"] | None = None
    wait_until: float | None = None
    handling: bool = False

    # What each kind of step has decided.
    took_then: bool | None = None
    halted: bool = False
    loop: LoopProgress | None = None
    answer: Json = None

    # How control left the step. None until it has.
    exit: Literal["next", "fail", "stop", "interrupted"] | None = None
    # The failure that left it: its own error, or one from its error path.
    failure: Error | None = None
    reach: Reach = "propagate"
    # The `tries` of each step inside it that later steps can read, by id.
    inner: dict[str, str] = field(default_factory=dict)
    effects: Effects | None = None

    def reopen(self, resumes: int) -> None:
        """Readies a step that did not finish for a resume. Its successes stand."""
        self.resumes = resumes
        self.exit = self.failure = self.ended_at = self.wait = None
        if self.effects:  # A run resumes only when all of its outcomes are known.
            self.effects.unsafe = self.effects.unknown = False
        if self.handling:
            return
        decision = self.attempts[-1].decision if self.attempts else None
        if decision and decision.verdict == "succeeded" and not self.succeeded:
            self.succeeded, self.output = "success", decision.output
        self.status = "running"
        self.earlier_attempts = len(self.attempts)
        self.error = self.retry_ended = self.deadline = None
        self.halted = False
        if self.kind == "approval" and not self.succeeded:
            self.answer = None


@dataclass
class Stop:
    outcome: Literal["success", "skipped", "error"]
    output: Json
    error: Error | None = None


@dataclass
class Arguments:
    """What a run was started with. Kept apart from its record, which changes often."""

    inputs: dict[str, Json] = field(default_factory=dict)
    vars: dict[str, Json] = field(default_factory=dict)
    server_vars: dict[str, Json] = field(default_factory=dict)
    # The inputs of a subflow held a secret, so these are not the real ones.
    masked: bool = False


@dataclass
class RunRecord:
    id: str
    root: str
    flow: str
    version: int
    created_at: float
    started_by: str
    position: int = 0
    # For a subflow: the run that called it, and the position of the step that did.
    parent: str = ""
    parent_position: int = 0
    # What the paths of its steps begin with: `child/` in a subflow.
    prefix: str = ""
    subflow_versions: dict[str, int] = field(default_factory=dict)
    no_cache: bool = False

    status: RunStatus = "queued"
    ended_at: float | None = None
    output: Json = None
    # Set as soon as the steps have failed, while the flow's handler may still be running.
    error: Error | None = None
    reach: Reach = "propagate"
    effects: Effects | None = None
    waits: list[Wait] = field(default_factory=list)
    needs_person: bool = False

    # When to walk it next. A run that is `live` depends on something in the orchestrator's
    # memory instead, and is walked at the next start.
    wake_at: float | None = None
    live: bool = False
    held: Hold | None = None
    previous_run: str = ""

    cancelling: bool = False
    stop: Stop | None = None
    worked: float = 0
    timed_out: bool = False
    resumes: int = 0
    handler_retries: int = 0
    # The stored record could not be read, and this one stands in for it.
    damaged: bool = False

    def hold(self, hold: Hold, why: Wait) -> None:
        self.status, self.held, self.wake_at, self.live = "queued", hold, None, False
        self.waits, self.needs_person = [why], why.needs_person

    def reopen(self) -> None:
        """Makes the next walk go on from the steps that failed."""
        self.resumes += 1
        self.status = "running"
        self.ended_at = self.error = self.stop = None
        self.cancelling = self.timed_out = False
        self.worked = 0


@dataclass
class LogEntry:
    root: str
    path: str
    time: float
    level: str
    text: str
    attempt: int = 0


@dataclass
class CacheEntry:
    """A kept output or, while `expires_at` is None, the claim of the step that is making one."""

    key: str
    root: str
    path: str
    tries: str
    expires_at: float | None = None
    output: Json = None


@dataclass
class Breaker:
    flow: str
    failures: int = 0
    open_until: float | None = None
    # The one run that is let through after the cooldown.
    probe: str = ""
