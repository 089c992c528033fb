"""A flow as the engine sees it: checked, immutable, with its expressions parsed.

Durations are seconds. One that the file gives as an expression stays a `Value` until its step is
reached.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, TypeAlias

from surefoot_server.data import Json
from surefoot_server.expressions import Constant, Expression, Value
from surefoot_server.problems import Problem

Steps: TypeAlias = tuple["Step", ...]
Place: TypeAlias = Literal["top", "loop", "branch"]
OnError: TypeAlias = "Literal['propagate', 'stop', 'other_branches'] | ErrorPath"


@dataclass(frozen=True, slots=True)
class Declarations:
    """What is safe to repeat. None leaves the matter to the executor."""

    idempotent: bool | None = None
    safe_to_retry: bool | None = None
    risk: str | None = None
    recovery: Literal["suspend", "fail", "ask", "rerun"] | None = None

    def over(self, defaults: "Declarations") -> "Declarations":
        """These declarations, with each unset one taken from `defaults`."""
        idempotent = bool(defaults.idempotent if self.idempotent is None else self.idempotent)
        safe = defaults.safe_to_retry if self.safe_to_retry is None else self.safe_to_retry
        if self.idempotent is False and self.safe_to_retry is None and defaults.idempotent:
            safe = False  # The executor said so because of idempotence, which the step denies.
        recovery = self.recovery or defaults.recovery
        if recovery is None or (recovery == "rerun" and not idempotent):
            recovery = "rerun" if idempotent else "suspend"
        return Declarations(
            idempotent, bool(safe), self.risk or defaults.risk or "unknown", recovery
        )

    @property
    def repeatable(self) -> bool:
        return bool(self.idempotent or self.safe_to_retry)


@dataclass(frozen=True, slots=True)
class Retry:
    extra_attempts: int = 2
    delay: float = 30
    backoff: Literal["constant", "exponential"] = "exponential"
    only_if: Expression | None = None
    jitter: bool = False


@dataclass(frozen=True, slots=True)
class StopIf:
    when: Expression
    outcome: Literal["success", "skipped", "error"] = "success"


@dataclass(frozen=True, slots=True)
class Until:
    time: Value


@dataclass(frozen=True, slots=True)
class ErrorPath:
    steps: Steps
    rejoins: bool = False


@dataclass(frozen=True, slots=True)
class Ask:
    step: "Step"
    took_effect: Expression


@dataclass(frozen=True, slots=True)
class Undo:
    steps: Steps
    # The names that their expressions read, each with its first member if that is fixed.
    reads: frozenset[tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class Action:
    """Work for an executor."""

    # The kind that an executor must serve: the step's own, or the one that a plugin names.
    kind: str
    # Works out to the object that the executor receives.
    config: Value
    # What a built-in executor declares for this config. None for a plugin, whose executor says.
    defaults: Declarations | None
    # The config keys and the `with` keys that may not be left unset.
    required_config: frozenset[str] = frozenset()
    required_inputs: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Transform:
    value: Value


@dataclass(frozen=True, slots=True)
class Subflow:
    name: str


@dataclass(frozen=True, slots=True)
class Scope:
    steps: Steps


@dataclass(frozen=True, slots=True)
class If:
    when: Expression
    then: Steps
    otherwise: Steps = ()


@dataclass(frozen=True, slots=True)
class Parallel:
    branches: Mapping[str, Steps]


@dataclass(frozen=True, slots=True)
class Loop:
    steps: Steps
    mode: Literal["sequential", "parallel", "while"]
    items: Value | None
    # The size of a wave: already capped, and 1 unless the mode is parallel.
    at_once: int
    stop_when: Expression | None = None
    max_iterations: int = 100
    # How many iterations may fail, or which share of all items.
    tolerate: int | Fraction | None = None


@dataclass(frozen=True, slots=True)
class Approval:
    message: Value
    timeout: float | Value | None = None


@dataclass(frozen=True, slots=True)
class WaitFor:
    event: str
    key: Value
    timeout: float | Value | None = None


@dataclass(frozen=True, slots=True)
class Fail:
    code: Value
    message: Value


Body: TypeAlias = (
    Action | Transform | Subflow | Scope | If | Parallel | Loop | Approval | WaitFor | Fail
)


@dataclass(frozen=True, slots=True)
class Concurrency:
    key: Value
    limit: int = 1
    # Only a flow has a choice.
    overflow: Literal["queue", "skip", "latest"] = "queue"


@dataclass(frozen=True, slots=True)
class RateLimit:
    key: Value
    max: int
    per: float


@dataclass(frozen=True, slots=True)
class Step:
    id: str
    name: str
    # The key that the file uses: `http`, `plugin`, `loop` and so on.
    kind: str
    body: Body
    line: int | None = None
    pointer: str = ""
    # A digest of all that the file says of this step, its code included.
    fingerprint: str = ""
    inputs: Mapping[str, Value] = field(default_factory=dict)
    skip_if: Expression | None = None
    cache: float | None = None
    timeout: float | Value | None = None
    # None is the default policy, and False turns that off.
    retry: Retry | Literal[False] | None = None
    total_timeout: float | Value | None = None
    continue_on_error: bool | Expression = False
    on_error: OnError = "propagate"
    sets: Mapping[str, Value] = field(default_factory=dict)
    stop_if: StopIf | None = None
    wait_after: float | Value | Until | None = None
    declarations: Declarations = Declarations()
    ask: Ask | None = None
    concurrency: Concurrency | None = None
    rate_limit: RateLimit | None = None
    undo: Undo | None = None
    # The dotted paths of its output that are secret. The empty one is all of it.
    sensitive: tuple[str, ...] = ()
    # The tag that an action's executor must have.
    runs_on: str = ""
    # The settings that have an effect on this step, by their names in the file. So `retry` is
    # there for an action with the default policy, and is not there for `retry: false`.
    settings: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        has_default_retry = self.retry is None and isinstance(self.body, Action)
        in_effect = {
            "skip_if": self.skip_if,
            "cache": self.cache,
            "timeout": self.timeout,
            "retry": self.retry or has_default_retry,
            "total_timeout": self.total_timeout,
            "continue_on_error": self.continue_on_error,
            "on_error": self.on_error != "propagate",
            "set": self.sets,
            "stop_if": self.stop_if,
            "wait_after": self.wait_after,
            "undo": self.undo,
        }
        object.__setattr__(self, "settings", frozenset(key for key, on in in_effect.items() if on))

    def blocks(self) -> Iterator[tuple[str, str, Steps]]:
        """The role, name and steps of each list directly inside this step."""
        match self.body:
            case Scope(steps) | Loop(steps):
                yield "body", "", steps
            case If(_, then, otherwise):
                yield "then", "", then
                yield "else", "", otherwise
            case Parallel(branches):
                for name, steps in branches.items():
                    yield "branch", name, steps
        if self.ask:
            yield "ask", "", (self.ask.step,)
        if self.undo:
            yield "undo", "", self.undo.steps
        if isinstance(self.on_error, ErrorPath):
            yield "on_error", "", self.on_error.steps


def descend(steps: Steps) -> Iterator[Step]:
    """These steps and all inside them, in written order."""
    for step in steps:
        yield step
        for _, _, inner in step.blocks():
            yield from descend(inner)


@dataclass(frozen=True, slots=True)
class Input:
    # None accepts any value.
    type: str | None
    required: bool
    default: Json = None
    description: str = ""


@dataclass(frozen=True, slots=True)
class Handler:
    steps: Steps
    retry_if: Expression | None = None


@dataclass(frozen=True, slots=True)
class Schedule:
    # As written: five or six fields, or a name such as `@daily`.
    cron: str
    timezone: str = "UTC"
    # Gives an object. Sees `vars`, `secrets` and `run.scheduled_for`.
    inputs: Value = field(default_factory=lambda: Constant({}))
    # What a due time does while the schedule's last run has not ended.
    overlap: Literal["latest", "queue", "skip", "allow"] = "latest"


@dataclass(frozen=True, slots=True)
class Send:
    """An event that a webhook sends in place of starting a run."""

    event: str
    key: Value | None = None
    # None sends the body.
    data: Value | None = None


@dataclass(frozen=True, slots=True)
class Webhook:
    name: str
    # The name of the server's secret that a delivery must prove.
    secret: str
    # Its values see `body`, `headers` and `query`, and this one `inputs` too.
    dedupe: Value | None = None
    # The kind of sender. None is any program.
    verify: str | None = None
    when: Expression | None = None
    inputs: Value | None = None
    send: Send | None = None
    respond_within: float | None = None


@dataclass(frozen=True, slots=True)
class CircuitBreaker:
    failures: int
    cooldown: float


@dataclass(frozen=True, slots=True)
class Flow:
    name: str
    steps: Steps
    # The file as plain data, with its script files read in. It is what a version stores.
    document: Json
    file: str | None = None
    # The file's bytes, if it was read from the file system. A pipe cannot be read a second time.
    source: bytes = b""
    description: str = ""
    # None accepts any inputs.
    inputs: Mapping[str, Input] | None = None
    vars: Mapping[str, Json] = field(default_factory=dict)
    output: Value | None = None
    timeout: float = 30 * 60
    handler: Handler | None = None
    finally_steps: Steps = ()
    on_needs_person: Steps = ()
    # By the id of their step.
    undos: Mapping[str, Undo] = field(default_factory=dict)
    schedules: tuple[Schedule, ...] = ()
    webhooks: tuple[Webhook, ...] = ()
    circuit_breaker: CircuitBreaker | None = None
    labels: Mapping[str, Value] = field(default_factory=dict)
    concurrency: Concurrency | None = None
    reads_last_success: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    # The secrets that its expressions name, apart from those of subflows and a webhook's `secret`.
    # None if one reads `secrets` whole, or by a computed name.
    secret_names: frozenset[str] | None = frozenset()
    warnings: tuple[Problem, ...] = ()

    @property
    def handler_steps(self) -> Steps:
        return self.handler.steps if self.handler else ()

    @property
    def top_steps(self) -> Steps:
        """Those that are inside no other."""
        return self.steps + self.handler_steps + self.finally_steps + self.on_needs_person

    def all_steps(self) -> Iterator[Step]:
        return descend(self.top_steps)

    def subflows(self) -> set[str]:
        return {step.body.name for step in self.all_steps() if isinstance(step.body, Subflow)}


@dataclass(frozen=True, slots=True)
class PluginKind:
    """What a connected executor says of a kind that it serves."""

    config_schema: Json
    declarations: Declarations
