"""What a run did and when, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from surefoot_server.engine.state import Error, RunRecord, StepRecord
from surefoot_server.flows.durations import format_duration

_MOST_LINES = 200


Event: TypeAlias = tuple[float, str]


def events_so_far(run: RunRecord, steps: list[StepRecord], earlier: Sequence[Event]) -> list[Event]:
    """`steps` are in the order of their last change, which settles what came first in a moment.

    A resume overwrites how steps and the run ended, so `earlier` has the events up to the last.
    """
    changes = [(step, list(_events(step))) for step in steps]
    for step in sorted(steps, key=lambda step: -step.position):
        if step.status == "undone" and step.layers.undo and step.layers.undo.undone_at is not None:
            # Its last change was the undo. Its success came before the steps that followed it.
            at = next(n for n, (other, _) in enumerate(changes) if other is step)
            before = next((n for n in range(at) if _follows(changes[n][0], step)), at)
            changes.insert(before, changes[at])
            changes[at + 1] = step, [(step.layers.undo.undone_at, "undone")]
    events = [(time, f"{step.path}: {text}") for step, its in changes for time, text in its]
    told = Counter(earlier)
    events = [*earlier, *(Counter(events) - told).elements()]
    events.sort(key=lambda event: event[0])
    last = run.ended_at or (events[-1][0] if events else run.created_at)
    return [*events, (last, f"the run: {run.status}{_cause(run.error)}")]


def timeline(run: RunRecord, steps: list[StepRecord], earlier: Sequence[Event] = ()) -> list[str]:
    events = events_so_far(run, steps, earlier)
    lines = [
        f"{format_duration(round(time - run.created_at, 3)):>10}  {text}" for time, text in events
    ]
    if len(lines) > _MOST_LINES:
        half = _MOST_LINES // 2
        lines[half:-half] = [f"{'…':>10}  {len(lines) - _MOST_LINES:,} more"]
    return lines


def _follows(other: StepRecord, step: StepRecord) -> bool:
    is_inside = other.path.startswith((f"{step.path}/", f"{step.path}["))
    return other.position > step.position and not is_inside


def _events(step: StepRecord) -> Iterator[tuple[float, str]]:
    time = step.started_at
    for attempt in step.attempts:
        time, name = attempt.ended_at or attempt.started_at, f"attempt {attempt.number}"
        if time > attempt.started_at:
            yield attempt.started_at, f"{name} began"
        if attempt.error:
            unknown = ", and may have taken effect" if attempt.effect == "unknown" else ""
            yield time, f"{name} failed{unknown}{_cause(attempt.error)}"
        if decision := attempt.decision:
            time = decision.time
            yield time, f"{name} was settled as {decision.verdict} ({decision.source})"
        if attempt.retry_at and attempt.retry_at > time and not attempt.repeated:
            yield time, f"waits {format_duration(attempt.retry_at - time)} to retry"
    wait_until = step.layers.success.wait_until if step.layers.success else None
    if wait_until and wait_until > time:
        yield time, f"succeeded, and waits {format_duration(wait_until - time)}"
    why = f" ({step.retry_ended})" if step.retry_ended else ""
    told = step.attempts and step.attempts[-1].error == step.error
    status = "success" if step.status == "undone" else step.status
    yield step.ended_at or time, f"{status}{why}{'' if told else _cause(step.error)}"


def _cause(error: Error | None) -> str:
    return f": {error.code}: {error.message}" if error else ""
