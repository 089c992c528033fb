"""Preparing a resume that changes the version, or what steps have given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from surefoot_server.engine.ports import Ports, RunState
from surefoot_server.engine.repair import Layout, Plan, apply_plan, make_plan
from surefoot_server.engine.scheduling.linker import Linked, Linker
from surefoot_server.engine.state import Arguments, Resume, RunRecord
from surefoot_server.flows.inputs import bind_inputs
from surefoot_server.flows.model import Flow
from surefoot_server.problems import refusal


@dataclass(slots=True)
class Repair:
    """Both steps that come before `change` may raise Refused, and change nothing."""

    ports: Ports
    state: RunState
    plan: Plan
    linked: Linked | None
    # With the defaults of inputs that the new version adds.
    arguments: Arguments | None

    @classmethod
    async def prepare(
        cls, ports: Ports, linker: Linker, state: RunState, command: Resume
    ) -> "Repair":
        run, store, linked, arguments = state.root, ports.store, None, None
        if run.trial:
            raise refusal("not_resumable", "this run tried one step", "Try the step again.")
        records = {(it.path, it.tries): it async for it in state.step_summaries()}

        async def layout(version: int, subflows: Mapping[str, int]) -> Layout:
            flows = {name: await store.flow(name, at) for name, at in subflows.items()}
            return Layout(await store.flow(run.flow, version), flows, records)

        old = new = await layout(run.version, run.subflow_versions)
        if command.version is not None:
            linked = await linker.link(run.flow, command.version, {})
            new = await layout(linked.version, linked.subflow_versions)
            arguments = await _with_new_inputs(state, linked.flow)
        return cls(ports, state, make_plan(run, old, new, records, command), linked, arguments)

    def summary(self) -> str:
        return self.plan.summary(self.linked.version if self.linked else self.state.root.version)

    async def change(self) -> Callable[[], None]:
        """Loads what is to change, and gives what changes it at once."""
        state, root, linked = self.state, self.state.root, self.linked
        edit_steps = await apply_plan(state, self.plan, self.ports.clock.now())
        subflows = await self._undoing_subflows()

        def change() -> None:
            edit_steps()
            root.repaired = True
            if self.arguments:
                state.replace_arguments(self.arguments)
            if linked:
                root.version, root.subflow_versions = linked.version, linked.subflow_versions
                for name in sorted(linked.secret_names.difference(root.secret_names)):
                    state.secrets.get(name)  # Which has the run mask it from now on.
                for run in subflows:
                    run.version = linked.subflow_versions.get(run.flow, run.version)
                    state.save_run(run)

        return change

    async def _undoing_subflows(self) -> list[RunRecord]:
        """Their undos come from their own records' version, and no walk reopens those."""
        if not self.state.root.failed_undo:
            return []
        records = self.plan.decisions.records.values()
        ids = {it.run for it in records if it.layers.undo and it.layers.undo.armed}
        ids = ids.union(self.state.root.failed_undo.runs) - {self.state.root.id}
        return [run for run_id in ids if (run := await self.state.run(run_id))]


async def _with_new_inputs(state: RunState, flow: Flow) -> Arguments | None:
    arguments = await state.arguments(state.root)
    inputs = await state.load(arguments.inputs)
    if flow.inputs is None:
        return None
    bound = bind_inputs(flow, {name: inputs[name] for name in inputs if name in flow.inputs})
    if bound.keys() <= inputs.keys():
        return None
    arguments.inputs = bound | inputs
    return arguments
