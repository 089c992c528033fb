"""`flow`. A subflow's run has its own record, but is walked as part of its caller."""

import asyncio
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from surefoot_server.data import Json
from surefoot_server.engine.kinds.action_limits import behind
from surefoot_server.engine.kinds.scope import one_try
from surefoot_server.engine.ports import Damaged
from surefoot_server.engine.runs import labels_and_claim, run_flow
from surefoot_server.engine.state import Arguments, Attempt, Claim, NewRun, RunRecord
from surefoot_server.engine.walk import (
    ActiveRun,
    Exit,
    Failure,
    Frame,
    Interrupted,
    StepContext,
    acquire,
    missing_input,
    new_run_id,
    release,
)
from surefoot_server.flows.inputs import bind_inputs
from surefoot_server.flows.model import Flow, Subflow
from surefoot_server.problems import Refused

_MOST_DEPTH = 32


async def run_subflow(context: StepContext) -> Json:
    subflow = context.step.body
    assert isinstance(subflow, Subflow)
    if len(context.run.lineage) > _MOST_DEPTH:
        raise context.failure("subflow_too_deep", f"subflows may be nested {_MOST_DEPTH} deep")
    version = context.walk.root.subflow_versions[subflow.name]
    flow = await context.ports.store.flow(subflow.name, version)
    start = await _start(context, flow)
    queue = start.claim.key if start.claim else ""
    try:
        is_admitted = start.claim is None or await _admit(context, start.claim)
        output = await one_try(context, partial(_call, context, start)) if is_admitted else None
    except Exit:
        release(context.state, context.record, queue)
        raise
    release(context.state, context.record, queue)
    return output


@dataclass(frozen=True, slots=True)
class _Start:
    flow: Flow
    inputs: Json
    labels: dict[str, str]
    claim: Claim | None


async def _admit(context: StepContext, claim: Claim) -> bool:
    """The calling step holds the place of its subflow's run, unless a caller has one already."""
    record, held = context.record, (run.record.concurrency for run in context.run.lineage)
    if record.open_attempt and record.open_attempt.ended_at is not None:
        return True  # The try is over, and only has to be judged again.
    if any(other and other.key == claim.key for other in held):
        return True
    if record.attempts:
        claim = replace(claim, overflow="stay")
    reason = partial(behind, context, claim.key, claim.name)
    if await acquire(context, claim, reason, status="queued"):
        return True
    context.log("info", f"The subflow is skipped, since the key {claim.name} is taken.")
    return False


async def _start(context: StepContext, flow: Flow) -> _Start:
    given = await context.values.inputs()
    given_json = context.values.dump(given)
    context.values.show_inputs(given_json)
    for name, declared in (flow.inputs or {}).items():
        if declared.required and name in context.step.inputs and name not in given:
            raise Failure(missing_input(context, name, context.step.inputs[name]))
    try:
        inputs, arguments = bind_inputs(flow, given), context.walk.arguments
        variables, record = {**arguments.server_vars, **arguments.vars}, context.record
        labels, claim = await labels_and_claim(
            context.ports, flow, inputs, variables, record.started_at, record.root + record.holder
        )
    except Refused as refused:
        raise context.failure("invalid_input", f"flow '{flow.name}': {refused}") from None
    context.values.forget()
    labels = {name: context.state.secrets.masker.text(text) for name, text in labels.items()}
    return _Start(flow, await context.keep(inputs, len(given_json)), labels, claim)


async def _call(context: StepContext, start: _Start, frame: Frame, attempt: Attempt) -> Json:
    if attempt.child:
        child = await _load(context, attempt.child)
    else:
        child = await _resume(context, attempt, start.flow) or _create(context, start)
        attempt.child, child.tries = child.id, frame.tries
        context.save()
    if child.ended_at is None:
        declared = context.step.declarations.recovery
        frame.recovery = declared if declared in ("suspend", "fail") else frame.recovery
        run = ActiveRun(context.walk, child, start.flow, start.inputs, context.run)
        # In a task of its own, so that nested subflows do not add up on one stack.
        await asyncio.create_task(run_flow(run, frame.run_step, frame))

    frame.propagated.tolerated |= child.tolerated
    frame.propagated.unknown |= child.unknown
    if child.status == "cancelled":
        if not child.cancelling:
            raise Interrupted
        message = f"run {child.id} was cancelled"
        raise Failure(context.record.new_error("cancelled", message), "stop")
    if child.error:
        raise Failure(child.error, child.reach)
    return child.output


async def _load(context: StepContext, run_id: str) -> RunRecord:
    child = await context.state.run(run_id)
    if child is None:
        message = f"the record of run {run_id} is missing"
        raise Damaged(context.record.new_error("damaged_record", message))
    return child


async def _resume(context: StepContext, attempt: Attempt, flow: Flow) -> RunRecord | None:
    if attempt.continues == attempt.number:
        return None
    earlier = [one.child for one in context.record.attempts[attempt.continues - 1 :] if one.child]
    child = await _load(context, earlier[-1]) if earlier else None
    root = context.walk.root
    if child and root.repaired:
        if child.flow != flow.name:
            return None
        child.version, child.subflow_versions = (
            root.subflow_versions[flow.name],
            root.subflow_versions,
        )
        if child.status not in ("failed", "cancelled") and not child.undone_from:
            child.endings = max(child.endings - 1, 0)  # Its `finally` stands, like any success.
    if child and (child.status in ("failed", "cancelled") or child.undone_from or root.repaired):
        child.reopen()
        context.state.save_run(child)
    return child


def _create(context: StepContext, start: _Start) -> RunRecord:
    flow, inputs = start.flow, start.inputs
    step, root, now = context.record, context.walk.root, context.ports.clock.now()
    version = root.subflow_versions[flow.name]
    child = RunRecord(new_run_id(now), root.id, flow.name, version, now, "subflow")
    child.parent, child.parent_position, child.caller_tries = step.run, step.position, step.tries
    child.prefix, child.subflow_versions = f"{step.path}/", root.subflow_versions
    child.labels, child.concurrency, child.started_at = start.labels, start.claim, now
    child.scheduled_for, child.backfill = root.scheduled_for, root.backfill
    # On another version, its steps may have records from before, so it must look for them.
    child.resumes = root.resumes if root.repaired else 0
    context.state.add_subflow(NewRun(child, Arguments(inputs, context.walk.arguments.vars)))
    return child
