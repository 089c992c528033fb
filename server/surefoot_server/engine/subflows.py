"""Subflows. A child run has its own record, but is walked as part of its caller."""

import asyncio
from functools import partial

from surefoot_server.data import Json
from surefoot_server.engine.control import one_try
from surefoot_server.engine.exits import Failure, Interrupted
from surefoot_server.engine.frames import Frame
from surefoot_server.engine.ids import new_run_id
from surefoot_server.engine.records import Arguments, Attempt, RunRecord
from surefoot_server.engine.runs import run_flow
from surefoot_server.engine.unset import missing_input
from surefoot_server.engine.visits import Visit
from surefoot_server.engine.walks import ActiveRun
from surefoot_server.flows.inputs import bind_inputs
from surefoot_server.flows.model import Flow, Subflow
from surefoot_server.problems import Refused

MOST_DEPTH = 32


async def run_subflow(visit: Visit) -> Json:
    subflow = visit.step.body
    assert isinstance(subflow, Subflow)
    if len(visit.run.lineage) > MOST_DEPTH:
        raise visit.failure("subflow_too_deep", f"subflows may be nested {MOST_DEPTH} deep")
    version = visit.run.walk.root.subflow_versions[subflow.name]
    inputs = await _inputs(visit, visit.world.records.flow(subflow.name, version))
    return await one_try(visit, partial(_call, visit, subflow.name, version, inputs))


async def _inputs(visit: Visit, flow: Flow) -> dict[str, Json]:
    given = await visit.inputs()
    visit.show_inputs(visit.dump(given))
    for name, declared in (flow.inputs or {}).items():
        if declared.required and name in visit.step.inputs and name not in given:
            raise Failure(missing_input(visit, name, visit.step.inputs[name]))
    try:
        return bind_inputs(flow, given)
    except Refused as refused:
        raise visit.failure("invalid_input", f"flow '{flow.name}': {refused}") from None


async def _call(
    visit: Visit, name: str, version: int, inputs: dict[str, Json], frame: Frame, attempt: Attempt
) -> Json:
    if not attempt.child:
        attempt.child = (_resume(visit, attempt) or _create(visit, name, version, inputs)).id
    child = visit.world.records.run(attempt.child)
    assert child
    if child.ended_at is None:
        declared = visit.step.declarations.recovery
        frame.recovery = declared if declared in ("suspend", "fail") else frame.recovery
        # In a task of its own, so that nested subflows do not add up on one stack.
        await asyncio.create_task(
            run_flow(ActiveRun(visit.run.walk, child, inputs, visit.run), frame)
        )

    if child.effects:
        frame.effects.add_flags(child.effects)
    if visit.step.declarations.repeatable:
        frame.effects.unsafe = False
    if child.status == "cancelled":
        if not child.cancelling:
            raise Interrupted
        raise Failure(visit.error("cancelled", f"run {child.id} was cancelled"), "stop")
    if child.error:
        raise Failure(child.error, child.reach)
    return child.output


def _resume(visit: Visit, attempt: Attempt) -> RunRecord | None:
    if attempt.continues == attempt.number:
        return None
    child = visit.world.records.run(visit.record.attempts[-2].child)
    if child and child.status in ("failed", "cancelled"):
        child.reopen()
        visit.world.records.save_run(child)
    return child


def _create(visit: Visit, name: str, version: int, inputs: dict[str, Json]) -> RunRecord:
    world, step = visit.world, visit.record
    now = world.clock.now()
    child = RunRecord(new_run_id(now), step.root, name, version, now, "subflow")
    child.parent, child.parent_position, child.prefix = step.run, step.position, f"{step.path}/"
    child.subflow_versions = visit.run.walk.root.subflow_versions
    shown = world.secrets.mask(inputs)
    world.records.save_run(child)
    world.records.save_arguments(
        child, Arguments(shown, visit.run.walk.arguments.vars, masked=shown != inputs)
    )
    return child
