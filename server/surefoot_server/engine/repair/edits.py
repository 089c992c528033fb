"""Changing a failed run's records as a plan says, so that an ordinary walk does the rest."""

from collections.abc import Callable

from surefoot_server import data
from surefoot_server.engine.ports import RunState
from surefoot_server.engine.repair.decisions import has_succeeded
from surefoot_server.engine.repair.layout import Key
from surefoot_server.engine.repair.plan import Plan
from surefoot_server.engine.state import (
    INLINE_BYTES,
    ActionState,
    StepExit,
    StepRecord,
    SuccessState,
    UndoState,
)
from surefoot_server.flows.model import ErrorPath, Step


async def apply_plan(state: RunState, plan: Plan, now: float) -> Callable[[], None]:
    """Loads the records, and gives what changes them, which must all be in one commit."""
    decisions, forecast = plan.decisions, plan.forecast
    unfinished = {key for key in forecast.reached if not decisions.records[key].finished}
    keys = {*decisions.rerun, *decisions.given, *decisions.reentered, *plan.checked_loops}
    if not state.root.failed_undo:  # Its walk goes back just to where it was.
        keys |= unfinished
    armed = [key for key in decisions.forgotten if decisions.records[key].layers.undo]
    records = {key: record for key in (*keys, *armed) if (record := await state.step(*key))}

    def change() -> None:
        for key, record in records.items():
            if key in keys and (place := decisions.new.locate(record.path)):
                _edit(state, plan, key, record, place.step, now)
            if key in armed and record.layers.undo:
                record.layers.undo.armed = False
                state.disarm_undo(record)
            state.save_step(record)

    return change


def _edit(
    state: RunState, plan: Plan, key: Key, record: StepRecord, step: Step, now: float
) -> None:
    decisions, layers = plan.decisions, record.layers
    record.resumes = 0  # Its subflow's run may be a new one, which counts from elsewhere.
    if not isinstance(step.on_error, ErrorPath) and not record.finished:
        layers.in_error_path = False
    if key in plan.checked_loops:
        layers.earlier_loop = layers.earlier_loop or (record.loop.id if record.loop else "")
    else:
        layers.earlier_loop = ""
    if record.loop:
        record.loop.items = ""
    if key in decisions.given:
        _give_output(state, record, step, decisions.given[key])
    elif key in decisions.rerun:
        layers.redo, layers.repaired, layers.reruns = True, True, layers.reruns + 1
        layers.in_error_path = layers.not_skipped = layers.waited = False
        record.started_at = now
        if not isinstance(record.kind_state, ActionState):
            record.kind_state = None
        if layers.undo:
            layers.undo.armed = False
            state.disarm_undo(record)
    elif key in decisions.reentered and (record.finished or record.succeeded):
        layers.redo = layers.repaired = True
        layers.waited = bool(layers.success and layers.success.evaluated)
    elif layers.success and layers.success.stops:  # The condition may have been mended.
        layers.success.stops, layers.success.evaluated = None, False
    elif not (key in decisions.begun or record.finished or has_succeeded(record)):
        layers.not_skipped = False
        if not isinstance(record.kind_state, ActionState):
            record.kind_state = None


def _give_output(state: RunState, record: StepRecord, step: Step, text: str) -> None:
    """The step is left unfinished, so that its `set` and `stop_if` see the new output."""
    layers = record.layers
    record.output = state.store_json(text) if len(text) > INLINE_BYTES else data.load(text)
    layers.waited = bool(layers.success and layers.success.evaluated)
    layers.success, layers.not_skipped = SuccessState(), True
    layers.in_error_path = layers.redo = False
    record.status, record.exit = "success", StepExit("interrupted")
    record.clear_error()
    if record.propagated:
        record.propagated.ends_branch, record.propagated.last_output = False, None
        record.propagated.tolerated = False
    if isinstance(record.kind_state, ActionState):
        record.kind_state.unusable_output = None
    if step.undo and layers.undo and record.attempts:
        layers.undo = UndoState(layers.undo.generation, layers.undo.times, armed=True)
        state.arm_undo(record, record.output)
