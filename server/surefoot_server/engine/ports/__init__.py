"""All that the engine needs from outside.

Production gives it the system clock, a database on disk and gRPC. A flow test gives it a virtual
clock, SQLite in memory and mocks.
"""

from dataclasses import dataclass, field

from surefoot_server.engine.ports.clock import Clock, Timer, sleep, wait_until
from surefoot_server.engine.ports.executors import (
    Assignment,
    Call,
    Executors,
    KnownOutcome,
    LogLine,
    Outcome,
    Recorder,
    Ticket,
)
from surefoot_server.engine.ports.observer import Observer
from surefoot_server.engine.ports.store import (
    Damaged,
    NewerData,
    NotOwned,
    RunState,
    StepFilter,
    Store,
    StoreUnavailable,
    Unwritable,
)
from surefoot_server.expressions import Sandbox
from surefoot_server.secrets import Links, Secrets


@dataclass(frozen=True, slots=True)
class Ports:
    clock: Clock
    store: Store
    sandbox: Sandbox
    executors: Executors
    secrets: Secrets
    links: Links
    observer: Observer = field(default_factory=Observer)
    # How long an attempt has to stop before it is abandoned.
    grace: float = 5.0
    # Where executors on this machine find relative paths. Empty if there are none.
    working_folder: str = ""


__all__ = [
    "Assignment",
    "Call",
    "Clock",
    "Damaged",
    "Executors",
    "KnownOutcome",
    "LogLine",
    "NewerData",
    "NotOwned",
    "Observer",
    "Outcome",
    "Ports",
    "Recorder",
    "RunState",
    "StepFilter",
    "Store",
    "StoreUnavailable",
    "Ticket",
    "Timer",
    "Unwritable",
    "sleep",
    "wait_until",
]
