"""What is to become of a failed run's records."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from surefoot_server.engine.repair.layout import Key, Layout
from surefoot_server.engine.state import StepRecord


@dataclass(slots=True)
class Decisions:
    old: Layout
    new: Layout
    # Copies without their values.
    records: Mapping[Key, StepRecord]
    # Steps that run again, and those that take an output, as JSON.
    rerun: set[Key] = field(default_factory=set)
    given: dict[Key, str] = field(default_factory=dict)
    # Steps that the walk has to go back inside, although they may have finished.
    reentered: set[Key] = field(default_factory=set)
    # Successes that the new version has no place for, and the user has let go.
    forgotten: list[Key] = field(default_factory=list)
    # Steps with something inside them that has finished, whose own choices must therefore stand.
    begun: set[Key] = field(default_factory=set)


def has_succeeded(record: StepRecord) -> bool:
    """Also by a verdict that no walk has taken up yet. Not if it is to be done again."""
    decision = record.attempts[-1].decision if record.current_attempts else None
    is_decided = decision is not None and decision.verdict == "succeeded"
    return not record.layers.redo and (record.succeeded is not None or is_decided)
