"""What a resume would run again, worked out from the records."""

from collections import defaultdict
from collections.abc import AsyncIterator

from surefoot_server.engine.state import StepRecord
from surefoot_server.engine.walk import Frame, with_try
from surefoot_server.flows.model import Action, ErrorPath, Scope, Step, Steps, Subflow


async def would_repeat_unsafe_step(top: Frame) -> bool:
    """Whether resuming the frame's run would make another attempt that nothing allows."""
    walk = top.run.walk
    unfinished: defaultdict[tuple[str, str], list[StepRecord]] = defaultdict(list)
    for record in await walk.state.find_steps("unfinished"):
        unfinished[record.parent_path, record.tries].append(record)

    async def actions(
        steps: Steps, parent: str, tries: str
    ) -> AsyncIterator[tuple[Step, StepRecord]]:
        by_id = {step.id: step for step in steps}
        for record in unfinished[parent, tries]:
            if (step := by_id.get(record.id)) is None:
                continue
            if isinstance(step.body, Action) and not record.layers.in_error_path:
                yield step, record
            else:
                inner = await inside(step, record)
                async for found in actions(inner, record.path, _tries_inside(step, record)):
                    yield found

    async def inside(step: Step, record: StepRecord) -> Steps:
        if record.layers.in_error_path and isinstance(step.on_error, ErrorPath):
            return step.on_error.steps
        if record.succeeded or (isinstance(step.body, Subflow) and step.declarations.repeatable):
            return ()
        if isinstance(step.body, Subflow):
            version = walk.root.subflow_versions[step.body.name]
            return (await walk.ports.store.flow(step.body.name, version)).steps
        return tuple(inner for _, _, block in step.blocks() for inner in block)

    found = actions(top.run.flow.steps, top.run.record.prefix.removesuffix("/"), top.tries)
    return any([_is_unsafe(step, record) async for step, record in found])


def _tries_inside(step: Step, record: StepRecord) -> str:
    has_tries = isinstance(step.body, Scope | Subflow) and not record.layers.in_error_path
    if not (has_tries and record.attempts):
        return record.tries
    prefix = record.path[: record.path.rfind("/") + 1]
    return with_try(record.tries, prefix + step.id, record.attempts[-1].continues)


def _is_unsafe(step: Step, record: StepRecord) -> bool:
    """A step with a `retry` of its own has been declared fit for another attempt."""
    is_allowed = step.retry or (record.declarations and record.declarations.repeatable)
    return bool(record.open_attempt and not record.succeeded and not is_allowed)
