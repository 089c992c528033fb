"""Keeping what a step saw, so that its `undo` can see it without a walk back to the step."""

from surefoot_server.data import Json
from surefoot_server.engine.ports import Damaged, RunState
from surefoot_server.engine.state import ArmedUndo, Error, RunRecord, StepRecord
from surefoot_server.engine.walk import Cancellation, Frame, Level, StepContext
from surefoot_server.expressions import UNSET
from surefoot_server.flows.model import Undo


async def capture(context: StepContext, undo: Undo) -> Json:
    """Steps are kept as the keys of their records, and all else only if the undo reads it."""
    frame, run = context.frame, context.run
    names = {path[0] for path in undo.reads} | {"item", "index"}
    local = {name: value for name, value in frame.locals.items() if name in names}
    for name in context.step.inputs:
        if name in names and not frame.reserves(name):
            value = await context.values.input(name)
            local |= {} if value is UNSET else {name: value}
    variables: dict[str, Json] = {}
    nodes: dict[str, Json] = {}
    for outer in frame.inward():
        variables |= outer.propagated.vars
        nodes |= {name: [step.path, step.tries] for name, step in outer.nodes.items()}
    around = {it.enclosing.holder: it.enclosing for it in frame.outward() if it.enclosing}
    del around[context.record.holder]
    return {
        "locals": local,
        "vars": _read(undo, "vars", variables),
        "nodes": _read(undo, "nodes", nodes),
        "inputs": _read(undo, "inputs", run.inputs) if run.record.parent else None,
        "around": [[step.path, step.tries, step.position] for step in around.values()],
        "frame": [frame.indexes, frame.place, frame.salt],
    }


async def restore(outer: Frame, armed: ArmedUndo, step: StepRecord, run: RunRecord) -> Frame:
    """The frame of the undo's steps. They work and wait as a branch of `outer`'s run."""
    walk, seen = outer.run.walk, armed.seen
    state, flow = walk.state, await walk.ports.store.flow(run.flow, run.version)
    inputs = seen["inputs"] if run.parent else walk.arguments.inputs
    frame = Frame(
        outer.run.stand_in(run, flow, inputs, walk.root.undo_resumes),
        outer.run_step,
        unstoppable(state),
        enclosing=step,
        tries=step.tries,
        locals={**seen["locals"], "result": armed.result},
    )
    frame.set_aside(outer.duty or "cleanup")
    frame.indexes, frame.place, salt = seen["frame"]
    frame.salt = f"{salt} undo {step.tries}"
    assert step.layers.undo
    frame.mark_try(f"{step.id}-undo", step.layers.undo.generation + 1)
    frame.propagated.vars = seen["vars"]
    frame.nodes = {name: await load_step(state, *key) for name, key in seen["nodes"].items()}
    return frame


def unstoppable(state: RunState) -> Cancellation:
    """Only values that cannot be unsealed stop it, since their masked copies must not be sent."""
    return Cancellation(requested=lambda: Level.CANCEL if state.missing_key else Level.NONE)


async def load_step(state: RunState, path: str, tries: str) -> StepRecord:
    if step := await state.step(path, tries):
        return step
    raise Damaged(Error("damaged_record", f"the record of {path} is missing"))


async def load_run(state: RunState, run_id: str) -> RunRecord:
    if run := await state.run(run_id):
        return run
    raise Damaged(Error("damaged_record", f"the record of run {run_id} is missing"))


def _read(undo: Undo, name: str, members: Json) -> Json:
    reads = [path[1:2] for path in undo.reads if path[0] == name]
    if () in reads or not isinstance(members, dict):
        return members
    return {key: members[key] for (key,) in reads if key in members}
