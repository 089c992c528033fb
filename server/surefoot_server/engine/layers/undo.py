"""`undo`: a new key after each time that the step was undone, and arming on success."""

from surefoot_server.data import Json
from surefoot_server.engine.runs import capture, try_frame
from surefoot_server.engine.state import UndoState
from surefoot_server.engine.walk import StepContext, Work


async def new_key(context: StepContext, inner: Work) -> Json:
    """With the old key, a service would take the step for a repeat of what was undone."""
    record = context.record
    if record.layers.undo is None:
        tries = await context.state.steps_at(record.path) if record.tries else []
        record.layers.undo = UndoState(sum(it.layers.undo.times for it in tries if it.layers.undo))
        context.save()
    if generation := record.layers.undo.generation:
        context.frame.salt += f" {record.id}:{generation}"
    return await inner(context)


async def arm(context: StepContext, inner: Work) -> Json:
    record, state, undo = context.record, context.state, context.step.undo
    assert undo and record.layers.undo
    if not record.current_attempts:
        # Before the attempt, since a person may find that it succeeded when no walk is here.
        state.prepare_undo(record, context.frame.whole_part(), await capture(context, undo))
        if not state.root.has_undos:
            state.root.has_undos = True
            state.save_run(state.root)
    output = await inner(context)
    if record.current_attempts and not record.layers.undo.armed:
        if context.step.kind == "flow":
            state.disarm_undos(try_frame(context).whole_part(), record.position)
        record.layers.undo.armed = True
        state.arm_undo(record, output)
    return output
