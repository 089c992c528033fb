"""Format 1's records of runs and steps, as today's."""

from typing import Any, TypeAlias, TypeVar

import msgspec

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.state import (
    ActionState,
    ApprovalAnswer,
    ApprovalState,
    Attempt,
    Decision,
    Error,
    IfState,
    LayerStates,
    LoopState,
    ParallelState,
    Propagated,
    RunRecord,
    StepExit,
    StepRecord,
    Stop,
    SuccessState,
    Wait,
    executor_key,
)
from surefoot_server.flows.model import Declarations

Old: TypeAlias = dict[str, Any]
R = TypeVar("R", bound=msgspec.Struct)


def run_record(old: Old) -> RunRecord:
    run = _same_fields(RunRecord, old, "error", "waits", "stop")
    run.error, run.waits = _error(old.get("error")), [*map(_wait, old.get("waits", ()))]
    if stop := old.get("stop"):
        run.stop, run.output = Stop(stop["outcome"], _error(stop.get("error"))), stop["output"]
    effects = old.get("effects") or {}
    run.tolerated, run.unknown = effects.get("tolerated", False), effects.get("unknown", False)
    run.live, run.hold = bool(old["live"]), "backup" if old["held"] == "backup" else None
    if old["held"] in ("previous_run", "circuit_breaker") or (run.status == "queued" and run.waits):
        # Its next walk finds its place in the queues.
        run.admitted, run.live, run.wake_at = False, run.hold is None, None
    return run


def step_record(old: Old) -> StepRecord:
    step = _same_fields(StepRecord, old, "error", "attempts", "wait", "exit")
    step.name, step.error = data.printable(step.name), _error(old.get("error"), step)
    step.attempts = [_attempt(attempt, step) for attempt in old.get("attempts", ())]
    if wait := old.get("wait"):
        step.wait = _wait(wait)
        step.permits = [executor_key(kind) for kind in [wait.get("unserved_kind")] if kind]
    if way := old.get("exit"):
        step.exit = StepExit(way, _error(old.get("failure"), step), old.get("reach", "propagate"))
    effects = {name: it for name, it in (old.get("effects") or {}).items() if name != "unsafe"}
    step.propagated = Propagated(**effects) or None
    step.layers = _layers(old)
    _add_kind_state(step, old)

    decision = (old.get("attempts") or [{}])[-1].get("decision") or {}
    is_open = not (step.succeeded or step.finished or step.layers.in_error_path)
    if decision.get("verdict") == "succeeded" and is_open:
        step.output = decision.get("output")
    return step


def _layers(old: Old) -> LayerStates:
    layers = LayerStates(
        in_error_path=old.get("handling", False), not_skipped=old.get("begun", False)
    )
    layers.cache_key = old.get("cache_key", "")
    layers.deadline = None if old["kind"] == "approval" else old.get("deadline")
    if succeeded := old.get("succeeded"):
        after = old.get("settled", False), old.get("stops"), old.get("wait_until")
        layers.success = SuccessState(succeeded == "cached", *after)
    return layers


def _add_kind_state(step: StepRecord, old: Old) -> None:
    if declared := old.get("declarations"):
        unusable = _error(old.get("unusable_output"), step)
        step.kind_state = ActionState(
            Declarations(**declared), old.get("undecided", False), unusable
        )
    elif step.kind == "if":
        step.kind_state = IfState(old.get("took_then"))
    elif step.kind == "parallel":
        step.kind_state = ParallelState(old.get("halted", False))
    elif step.kind == "approval":
        step.kind_state = approval = ApprovalState(old.get("deadline"))
        if said := old.get("answer"):
            approval.answer = ApprovalAnswer(
                said["rejected"], said["by"] or "", said["comment"] or ""
            )
    elif progress := old.get("loop"):
        step.kind_state = loop = _same_fields(LoopState, progress)
        done = progress.get("done_effects", {})
        loop.done_tolerated, loop.done_unknown = (
            done.get("tolerated", False),
            done.get("unknown", False),
        )
        loop.id = str(step.position)


def _attempt(old: Old, step: StepRecord) -> Attempt:
    attempt = _same_fields(Attempt, old, "error", "decision")
    attempt.error = _error(old.get("error"), step)
    if decision := old.get("decision"):
        attempt.decision = _same_fields(Decision, decision)
    if late := old.get("late_result"):
        attempt.late_result_json = data.sketch(late)
    return attempt


def _error(old: Json, step: StepRecord | None = None) -> Error | None:
    if not old:
        return None
    error = _same_fields(Error, old)
    error.step_name = error.step_name and data.printable(error.step_name)
    error.details_json = data.sketch(old.get("details", {}))
    if step and error.step_id == step.id:
        error.path, error.tries = step.path, step.tries
    return error


def _wait(old: Old) -> Wait:
    wait = _same_fields(Wait, old)
    wait.message = data.printable(wait.message)
    return wait


def _same_fields(kind: type[R], old: Old, *but: str) -> R:
    """A record with those of the old one's fields that it has by the same name."""
    return kind(
        **{name: old[name] for name in kind.__struct_fields__ if name in old and name not in but}
    )
