"""What every connection to an executor shares."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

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
    # Other orchestrators use the same executors, so one that cannot be shared is not used.
    shared: bool = False
    # Executors keep a lease for each id, so no two processes may ever have the same.
    orchestrator_id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True, slots=True)
class Access:
    token: str
    tls: Tls | None = None
    insecure: bool = False
