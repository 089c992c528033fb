"""Trying one step of a draft, in the surroundings that it had in an earlier run."""

import dataclasses
import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from surefoot_server.data import Json
from surefoot_server.engine.interpreter import run_step
from surefoot_server.engine.kinds.loop_items import item_at
from surefoot_server.engine.ports import RunState
from surefoot_server.engine.repair import Layout
from surefoot_server.engine.state import Error, RunRecord, StepRecord
from surefoot_server.engine.walk import Failure, Frame, StepContext
from surefoot_server.expressions import Value
from surefoot_server.flows.model import Flow, Loop, Step, Steps, descend
from surefoot_server.problems import refusal


def check_trial(flow: Flow, path: str) -> None:
    if "/" in path:
        hint = "Run the subflow's own file, with the id of the subflow's run."
        raise refusal("unknown_step", f"step {path} is in a subflow", hint)
    if (place := Layout(flow, {}, {}).locate(path)) is None or place.is_side:
        hint = "Name one of its `steps`. Inside a loop a path has an index, such as `send[0]`."
        raise refusal("unknown_step", f"flow '{flow.name}' has no step at {path}", hint)


def bare(flow: Flow) -> Flow:
    """With one top-level step, for `run_trial` to stand in for, and nothing that would follow."""
    nothing: dict[str, Json] = {"finally_steps": (), "on_needs_person": (), "handler": None}
    return dataclasses.replace(flow, steps=flow.steps[:1], output=None, **nothing)


async def run_trial(flow: Flow, _: Step, top: Frame) -> Json:
    """Stands in for the interpreter, for a walk of just one top-level step."""
    walk, trial = top.run.walk, top.run.record.trial
    assert trial
    found = await walk.ports.store.copy_of_run(trial.run)
    if found is None:
        raise Failure(Error("unknown_run", f"run {trial.run} has been removed"))
    walk.state.has_stored_values = True  # Those of the other run.
    walk.state.borrow(found[1].root)
    frame = top.child()
    frame.run_step = run_step
    earlier_flow = await walk.ports.store.flow(found[1].flow, found[1].version)
    surroundings = _Surroundings(*found, earlier_flow, trial.path)
    step, frame = await surroundings.enter(flow.steps, frame)
    # It would run for real, with nothing in place of those values.
    for name in _reads(step):
        if giver := surroundings.lacking.get(name):
            message = f"{step.id} reads `{'.'.join(map(str, name))}`, and run {trial.run} has no "
            raise Failure(
                Error("missing_input", f"{message}step {giver}: run the whole flow first")
            )
    walk.state.secrets.also_mask(found[0].secrets.masker.values)
    output = await run_step(step, frame)
    top.propagated.add_flags(frame.propagated)
    return output


def _reads(part: object) -> Iterator[tuple[object, ...]]:
    """The first two names of each path that an expression in a step reads, such as `nodes.ID`."""
    if isinstance(part, Value):
        yield from (path[:2] for path in part.reads)
    elif isinstance(part, tuple | list):
        for item in part:
            yield from _reads(item)
    elif isinstance(part, Mapping):
        yield from _reads(list(part.values()))
    elif dataclasses.is_dataclass(part):
        yield from _reads([getattr(part, field.name) for field in dataclasses.fields(part)])


class _Surroundings:
    def __init__(self, state: RunState, run: RunRecord, flow: Flow, path: str) -> None:
        # What earlier steps give, with their ids, if the run never had them or never reached them.
        self.lacking: dict[tuple[object, ...], str] = {}
        self._known = {step.id for step in descend(flow.steps)}
        self._state = state
        self._prefix = run.prefix
        self._id = path.partition("[")[0]
        self._indexes = [int(index) for index in re.findall(r"\[(\d+)\]", path)]

    async def enter(self, steps: Steps, frame: Frame) -> tuple[Step, Frame]:
        """Goes down to the step, and has the frame see what came before it."""
        for step in steps:
            if step.id == self._id:
                return step, frame
            for role, _, inner in step.blocks():
                if any(it.id == self._id for it in descend(inner)):
                    return await self.enter(inner, await self._inside(step, role, frame))
            await self._recall(step, frame)
        raise AssertionError("the step was found when the run was accepted")

    async def _recall(self, step: Step, frame: Frame) -> None:
        if record := await self._last(step.id + frame.indexes):
            frame.nodes[step.id] = record
            frame.propagated.vars.update(record.propagated.vars if record.propagated else {})
        if not isinstance(step.body, Loop):
            for _, _, inner in step.blocks():
                for each in descend(inner):
                    if record := await self._last(each.id + frame.indexes):
                        frame.nodes[each.id] = record
        for each in descend((step,)):
            is_passed_over = step.id in frame.nodes and each.id in self._known
            if each.id not in frame.nodes and not is_passed_over:
                given = [("nodes", each.id), *(("vars", name) for name in each.sets)]
                self.lacking |= dict.fromkeys(given, each.id)

    async def _inside(self, step: Step, role: str, outer: Frame) -> Frame:
        frame, record = outer.child(), await self._last(step.id + outer.indexes)
        if role == "on_error" and record and record.error:
            frame.bind(error=record.error.as_data())
            frame.nodes[step.id] = record
        elif role == "body" and isinstance(step.body, Loop):
            index, previous = self._indexes.pop(0), None
            # With the loop's own time and seed, and nothing of how far it got.
            stand_in = StepRecord(path=step.id, started_at=outer.run.walk.ports.clock.now())
            stand_in = replace(record, kind_state=None) if record else stand_in
            item = await item_at(StepContext(step, outer, stand_in), step.body, index)
            if index and step.body.mode != "parallel":
                last = await self._last(f"{step.body.steps[-1].id}{outer.indexes}[{index - 1}]")
                previous = await self._state.load(last.output) if last else None
            frame.enter_iteration(step.id, index, item, previous)
        return frame

    async def _last(self, path: str) -> StepRecord | None:
        return next(reversed(await self._state.steps_at(self._prefix + path)), None)
