"""What every connection to an executor shares."""

from collections.abc import Callable
from dataclasses import dataclass

from surefoot.transport import Tls
from surefoot_server.engine.ports import Clock
from surefoot_server.engine.state import Attempt, StepRecord


@dataclass(frozen=True, slots=True)
class DispatchConfig:
    clock: Clock
    lease: float
    grace: float
    # The W3C trace context to pass on with an attempt.
    traceparent: Callable[[StepRecord, Attempt], str] | None = None


@dataclass(frozen=True, slots=True)
class Access:
    token: str
    tls: Tls | None = None
    insecure: bool = False
