"""What the client returns. Each record mirrors the message of its name in proto/surefoot/v1/.

A `*_json` field arrives parsed and without its suffix. What the server left unset is None.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeAlias

# None, bool, int, float, str, a list, a dict with text keys, or a large list.
Json: TypeAlias = Any


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One reason for a refusal."""

    code: str
    message: str = ""
    hint: str | None = None
    file: str | None = None
    line: int | None = None
    step: str | None = None
    missing_file: str | None = None
    # From the call CheckFlow: the value at fault, as a JSON Pointer.
    pointer: str | None = None


@dataclass(frozen=True, kw_only=True)
class Error:
    """Why a step or a run failed. It names the step where it arose."""

    code: str = ""
    message: str = ""
    step_id: str | None = None
    step_name: str | None = None
    attempt: int | None = None
    details: Json = None
    path: str | None = None
    tries: str | None = None
    setting: str | None = None


@dataclass(frozen=True, kw_only=True)
class Wait:
    reason: str
    path: str | None = None
    until: datetime | None = None
    message: str | None = None


@dataclass(frozen=True, kw_only=True)
class Run:
    id: str
    flow: str
    # 0 for a run of a draft.
    version: int = 0
    draft: int = 0
    status: str
    inputs: Json = None
    output: Json = None
    error: Error | None = None
    created_at: datetime
    ended_at: datetime | None = None
    waits: tuple[Wait, ...] = ()
    needs_person: bool = False
    undecided: int = 0
    parent_run_id: str | None = None
    started_by: str | None = None
    cancelling: bool = False
    subflow_versions: Mapping[str, int] = field(default_factory=dict)
    subflow_drafts: Mapping[str, int] = field(default_factory=dict)
    replay_of: str | None = None
    replayed_as: tuple[str, ...] = ()
    masked: bool = False
    root_run_id: str | None = None
    root_path: str | None = None
    root_tries: str | None = None
    token: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    started_at: datetime | None = None
    scheduled_for: datetime | None = None
    tried_step: str | None = None

    @property
    def ended(self) -> bool:
        return self.status in ("success", "completed_with_errors", "skipped", "failed", "cancelled")

    @property
    def version_name(self) -> str:
        return f"draft {self.draft}" if self.draft else f"v{self.version}"


@dataclass(frozen=True, kw_only=True)
class Approval:
    """What the holder of a signed link may see."""

    flow: str = ""
    name: str = ""
    status: str
    message: str | None = None
    until: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Decision:
    """How an unknown outcome was settled."""

    verdict: str
    source: str = ""
    note: str | None = None
    time: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Attempt:
    number: int
    status: str = ""
    started_at: datetime | None = None
    ended_at: datetime | None = None
    error: Error | None = None
    effect: str | None = None
    retry_at: datetime | None = None
    executor: str | None = None
    child_run_id: str | None = None
    decision: Decision | None = None
    late_result: Json = None


@dataclass(frozen=True, kw_only=True)
class Declarations:
    """What is safe to repeat."""

    idempotent: bool = False
    safe_to_retry: bool = False
    risk: str = "unknown"
    recovery: str | None = None


@dataclass(frozen=True, kw_only=True)
class LoopProgress:
    total: int | None = None
    at_once: int = 1
    ok: int = 0
    failed: int = 0
    skipped: int = 0
    cached: int = 0

    @property
    def done(self) -> int:
        return self.ok + self.failed + self.skipped + self.cached


@dataclass(frozen=True, kw_only=True)
class Interval:
    start: datetime
    end: datetime


@dataclass(frozen=True, kw_only=True)
class Step:
    """What one step did. `path` and `tries` together name it within its run."""

    path: str
    tries: str | None = None
    id: str = ""
    name: str = ""
    kind: str = ""
    status: str
    parent_path: str | None = None
    inputs: Json = None
    output: Json = None
    error: Error | None = None
    earlier_errors: tuple[Error, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    retry_ended: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    idle: tuple[Interval, ...] = ()
    wait: Wait | None = None
    declarations: Declarations | None = None
    loop: LoopProgress | None = None
    undecided: bool = False
    position: int = 0
    masked: bool = False

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running", "waiting", "outcome_unknown")


@dataclass(frozen=True, kw_only=True)
class Iteration:
    index: int = 0
    status: str
    item: str = ""
    # Of an iteration that failed.
    whole_item: Json = None
    started_at: datetime | None = None
    ended_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class LogEntry:
    time: datetime
    level: str = "info"
    path: str | None = None
    tries: str | None = None
    attempt: int | None = None
    text: str = ""


@dataclass(frozen=True, kw_only=True)
class Update:
    """What changed in a run that is being watched. `run` is set once the watcher has caught up."""

    run: Run | None = None
    steps: tuple[Step, ...] = ()
    logs: tuple[LogEntry, ...] = ()
    cursor: int = 0


@dataclass(frozen=True, kw_only=True)
class Input:
    name: str
    type: str | None = None
    required: bool
    default: Json = None
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class Trigger:
    schedule: str | None = None
    timezone: str | None = None
    next_due: datetime | None = None
    webhook: str | None = None


@dataclass(frozen=True, kw_only=True)
class Setting:
    name: str
    summary: str = ""
    implied: bool = False


@dataclass(frozen=True, kw_only=True)
class Block:
    role: str
    name: str | None = None
    steps: tuple["Outline", ...] = ()
    rejoins: bool = False


@dataclass(frozen=True, kw_only=True)
class Outline:
    """A description of a step's definition."""

    id: str
    name: str = ""
    kind: str
    summary: str = ""
    settings: tuple[Setting, ...] = ()
    declarations: Declarations | None = None
    blocks: tuple[Block, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Flow:
    """One published version. Only `get_flow` fills `steps`, `handler` and `definition`."""

    name: str
    # 0 for a draft.
    version: int = 0
    draft: int = 0
    description: str = ""
    published_at: datetime | None = None
    latest_version: int = 0
    inputs: tuple[Input, ...] = ()
    accepts_any_inputs: bool = False
    triggers: tuple[Trigger, ...] = ()
    steps: tuple[Outline, ...] = ()
    handler: tuple[Outline, ...] = ()
    finally_steps: tuple[Outline, ...] = ()
    on_needs_person: tuple[Outline, ...] = ()
    definition: Json = None
    breaker_open_until: datetime | None = None
    paused: bool = False
    retired: bool = False


@dataclass(frozen=True, kw_only=True)
class TriggerChange:
    change: str
    trigger: Trigger
    previous: Trigger | None = None


@dataclass(frozen=True, kw_only=True)
class BackfilledRun:
    scheduled_for: datetime
    run_id: str | None = None
    created: bool = False


@dataclass(frozen=True, kw_only=True)
class PublishedFlow(Flow):
    # False if the latest version already had this content.
    created: bool
    trigger_changes: tuple[TriggerChange, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ResumePlan:
    version: int = 0
    kept: tuple[str, ...] = ()
    kept_count: int = 0
    will_run: tuple[str, ...] = ()
    will_run_count: int = 0
    given: tuple[str, ...] = ()
    forgotten: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Batch:
    id: str = ""
    action: str
    by: str = ""
    created_at: datetime | None = None
    matched: int = 0
    done: int = 0
    refused: int = 0
    remaining: int = 0


@dataclass(frozen=True, kw_only=True)
class BatchRun:
    run_id: str
    result_run_id: str | None = None
    problem: Problem | None = None


@dataclass(frozen=True, kw_only=True)
class TokenInfo:
    name: str
    role: str
    flows: tuple[str, ...] = ()
    created_at: datetime | None = None
    expires_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class NewToken(TokenInfo):
    token: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Identity(TokenInfo):
    # The names of the API's calls that it may make.
    calls: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class AuditEntry:
    time: datetime
    by: str
    action: str
    flow: str | None = None
    run_id: str | None = None
    details: Json = None


@dataclass(frozen=True, kw_only=True)
class NodeInfo:
    name: str
    address: str = ""
    version: str = ""
    epoch: int = 0
    partitions: int = 0
    runs: int = 0
    joined_at: datetime | None = None
    last_heard: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class ExecutorInfo:
    address: str
    instance_id: str | None = None
    status: str
    kinds: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    capacity: int = 0
    running: int = 0
    last_heard: datetime | None = None
    problem: str | None = None
