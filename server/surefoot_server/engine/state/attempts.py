"""Attempts, and decisions on those whose outcome is unknown."""

from typing import Literal, TypeAlias

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.state.errors import Error
from surefoot_server.engine.state.record import Record

# What a failed attempt did to the outside world.
Effect: TypeAlias = Literal["none", "possible", "unknown"]
Verdict: TypeAlias = Literal["succeeded", "failed", "retry"]
RetryEnded: TypeAlias = Literal[
    "attempts_exhausted",
    "condition_false",
    "not_retryable",
    "not_safe_to_repeat",
    "outcome_unknown",
    "total_timeout",
    "disabled",
]


class Decision(Record):
    """What became of an unknown outcome. With `succeeded`, the step's record has the output."""

    verdict: Verdict
    source: Literal["person", "ask", "late_result"]
    time: float
    note: str = ""


class Attempt(Record):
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
    late_result_json: str = ""

    # The try of a scope or subflow that this goes on with. Its own number, unless it is a resume.
    continues: int = 0
    child: str = ""
    # The try was cut short, and so neither succeeded nor failed.
    interrupted: bool = False

    @property
    def late_result(self) -> Json:
        """`{"output": …}` or `{"error": …}`, if the executor reported after it was given up on."""
        return data.load(self.late_result_json or "null")
