"""The waits for events and approvals that a play reached. A fault there withholds the answer."""

from collections import Counter
from collections.abc import Iterator, Sequence

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.state import ApprovalState, EventState, StepRecord
from surefoot_server.flows.durations import parse_duration
from surefoot_server.testing.exploring.faults import Site
from surefoot_server.testing.virtual_time import START


def wait_sites(steps: Sequence[StepRecord], events: Sequence[dict[str, Json]]) -> Iterator[Site]:
    by_time = sorted(range(len(events)), key=lambda index: parse_duration(events[index]["at"]))
    numbers, taken = Counter[str](), Counter[tuple[str, ...]]()
    for step in sorted(steps, key=lambda step: (step.started_at, step.position)):
        if step.kind not in ("approval", "wait_for") or not step.shown_inputs:
            continue
        numbers[step.path] += 1
        if step.kind == "approval":
            state = step.state(ApprovalState)
            wanted: tuple[str, ...] = (step.path,)
            deadline, is_answered = state.deadline, state.answer is not None
        else:
            shown = data.load(step.shown_inputs)  # It is text if it was too long to keep whole.
            wanted = tuple(shown["config"].values()) if isinstance(shown, dict) else ()
            deadline = step.state(EventState).deadline
            is_answered = step.status in ("success", "stopped_flow")
        # The later ones too, or the step would take the next in place of its own.
        answers = [index for index in by_time if _answers(events[index]) == wanted][taken[wanted] :]
        taken[wanted] += is_answered
        limit = deadline - step.started_at if deadline is not None and answers else None
        began = round(step.started_at - START, 3)
        yield Site(step.path, numbers[step.path], step.id, began, limit, 0, True, tuple(answers))


def _answers(event: dict[str, Json]) -> tuple[str, ...]:
    if "send" in event:
        return event["send"], str(event.get("key", ""))
    return (event.get("approve") or event.get("reject") or "",)
