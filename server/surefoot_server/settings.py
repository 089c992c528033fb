"""How an orchestrator is set up. docs/command-line.md explains each setting."""

from dataclasses import dataclass, field
from pathlib import Path

from surefoot.transport import Tls


@dataclass(frozen=True)
class Settings:
    data: Path
    # The URL of a PostgreSQL database, which makes this a node of a cluster.
    database: str | None = field(default=None, repr=False)
    listen: str = "127.0.0.1:7700"
    http: str | None = None
    # Where people reach the console, for the links in `need.url`.
    public_url: str = "http://127.0.0.1:7701"
    # None takes the one in the data folder.
    token: str | None = None
    tls: Tls | None = None
    insecure: bool = False

    executors: tuple[str, ...] = ()
    executor_token: str | None = None
    executor_tls: Tls | None = None
    # None starts them unless `executors` names others.
    local_executors: bool | None = None
    deny: tuple[str, ...] = ()
    proxy: str | None = None
    lease: float = 60.0
    grace: float = 5.0

    # None is the data folder's `secrets`.
    secrets: Path | None = None
    retention: float | None = None
    max_queued: int = 100_000
    # It serves one command: it fires no trigger, starts an executor only when a step needs one,
    # and advances only the runs that someone watches or waits for.
    solo: bool = False
