"""Permits: the one durable way to wait for something that is not a time or a person.

Each key has a queue. The first `limit` in it hold a permit, and the rest wait in order. Whenever a
place changes, its run gets a `PermitChanged` message, so a waiter need not stay in memory.
"""

import hashlib
from dataclasses import dataclass
from typing import Literal

from surefoot_server.engine.state.record import Record


class Claim(Record):
    key: str
    # With 0 nobody is let through: all wait until the key's queue is dismissed.
    limit: int = 1
    # With `latest`, this claim supersedes those that are still waiting. `stay` is for work that has
    # begun: it queues, and is never superseded.
    overflow: Literal["queue", "skip", "latest", "stay"] = "queue"
    # The key as a user wrote it, in quotes, to tell those who wait.
    name: str = ""


@dataclass(frozen=True, slots=True)
class Permit:
    """A place in a key's queue."""

    root: str
    # A step's `holder`, or empty for the run itself.
    holder: str


@dataclass(frozen=True, slots=True)
class Standing:
    status: Literal["granted", "waiting", "superseded"]
    # For a waiter: the oldest permit that is granted or, of a rate limit, the first that waits.
    blocker: Permit | None = None
    # For the first who waits for a rate limit: when to ask again.
    until: float | None = None


def route_of(kind: str, tag: str) -> str:
    """Names the executors that can take a step: those of its kind, with its tag if it has one."""
    return f"{kind}@{tag}" if tag else kind


def executor_key(route: str) -> str:
    return f"executor {route}"


def breaker_key(flow: str) -> str:
    return f"breaker {flow}"


def pause_key(flow: str) -> str:
    return f"pause {flow}"


def backfill_key(flow: str) -> str:
    return f"backfill {flow}"


def cache_key(digest: str) -> str:
    return f"cache {digest}"


def schedule_key(flow: str, lane: str) -> str:
    return f"schedule {flow} {lane}"


def flow_key(flow: str, key: str) -> str:
    return f"flow {flow} {_digest(key)}"


def action_key(key: str) -> str:
    return f"action {_digest(key)}"


def rate_key(key: str) -> str:
    return f"rate {_digest(key)}"


def event_key(name: str, key: str) -> str:
    return f"event {name} {_digest(key)}"


def _digest(key: str) -> str:
    """A user's key may be long, or hold a secret."""
    return hashlib.sha256(key.encode()).hexdigest()[:32]
