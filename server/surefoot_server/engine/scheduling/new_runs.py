"""Checking a request for a run, and making its record."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.ports import Ports
from surefoot_server.engine.runs import label_text, labels_and_claim
from surefoot_server.engine.scheduling.linker import Linker
from surefoot_server.engine.state import (
    Arguments,
    BreakerPolicy,
    Claim,
    Hold,
    NewRun,
    RunRecord,
    Trial,
)
from surefoot_server.engine.trial import check_trial
from surefoot_server.engine.walk import new_run_id
from surefoot_server.flows.inputs import bind_inputs
from surefoot_server.flows.limits import MAX_LABEL_LENGTH, MAX_LABELS, check_label_name
from surefoot_server.flows.model import Flow
from surefoot_server.problems import Problem, Unmet, refusal
from surefoot_server.secrets import MissingKey

_RECOUNT_AFTER = 1.0


@dataclass(slots=True)
class RunRequest:
    flow: str
    inputs: Json = None
    vars: dict[str, Json] = field(default_factory=dict)
    # 0 stands for the latest, and a draft's is below 0.
    version: int = 0
    # Drafts to call in place of the published subflows of these names.
    subflow_drafts: Mapping[str, int] = field(default_factory=dict)
    started_by: str = "api"
    # The named token that asks.
    token: str = ""
    no_cache: bool = False
    # Secrets that its inputs may hold, besides those that its flows name.
    secret_names: Collection[str] = ()
    claims: Sequence[Claim] = ()
    hold: Hold | None = None
    # Beside those of the flow, over which they win.
    labels: Mapping[str, str] = field(default_factory=dict)
    scheduled_for: float | None = None
    # It makes up for a past due time, and so is never a `run.last_success`.
    backfill: bool = False
    trial: Trial | None = None


class NewRuns:
    def __init__(self, ports: Ports, server_vars: Mapping[str, Json], max_queued: int) -> None:
        self.linker = Linker(ports)
        self._ports = ports
        self._server_vars = dict(server_vars)
        self._max_queued = max_queued
        self._queued = 0
        self._counted_at = -_RECOUNT_AFTER

    async def prepare(self, request: RunRequest) -> NewRun:
        """Raises Refused. Nothing is stored."""
        linked = await self.linker.link(request.flow, request.version, request.subflow_drafts)
        is_published = linked.version > 0
        if is_published and linked.status.retired:
            message = f"flow '{request.flow}' is retired"
            raise Unmet(Problem("flow_retired", message, "Publish it to revive it."))
        if request.trial:
            await self._take_from_earlier_run(request, request.trial, linked.flow)
        inputs = bind_inputs(linked.flow, request.inputs)
        try:
            data.check(inputs)
        except data.TooLarge as error:
            raise refusal("too_large", f"the inputs: {error}") from None
        if request.started_by != "schedule":  # Nobody would send a due time again.
            await self._check_backlog()

        now = self._ports.clock.now()
        run_id = new_run_id(now)
        run = RunRecord(run_id, run_id, request.flow, linked.version, now, request.started_by)
        run.subflow_versions, run.no_cache = linked.subflow_versions, request.no_cache
        run.secret_names = sorted(linked.secret_names.union(request.secret_names))
        if setting := linked.circuit_breaker:
            run.breaker = BreakerPolicy(setting.failures, setting.cooldown)
        run.scheduled_for, run.backfill = request.scheduled_for, request.backfill
        run.labels, run.concurrency = await labels_and_claim(
            self._ports, linked.flow, inputs, {**self._server_vars, **request.vars}, now, run_id
        )
        run.labels |= self._checked_labels(request.labels, run.labels)
        if run.backfill and run.concurrency:  # Every due time is to have its run.
            run.concurrency = replace(run.concurrency, overflow="stay")
        run.claims = [*request.claims, *filter(None, [run.concurrency])]
        run.permits = [claim.key for claim in run.claims]
        run.admitted = not (run.claims or run.breaker or (is_published and linked.status.paused))
        run.hold, run.needs_person = request.hold, request.hold is not None
        run.token, run.trial = request.token, request.trial
        return NewRun(run, Arguments(inputs, request.vars, self._server_vars))

    def count_as_queued(self) -> None:
        self._queued += 1

    async def _take_from_earlier_run(self, request: RunRequest, trial: Trial, flow: Flow) -> None:
        check_trial(flow, trial.path)
        try:
            if (found := await self._ports.store.copy_of_run(trial.run)) is None:
                raise refusal("unknown_run", f"there is no run '{trial.run}'")
            state, run = found
            arguments = await state.arguments(run)
            inputs = await state.load(arguments.inputs)
        except MissingKey as error:
            raise refusal(error.code, f"run {trial.run}: {error.message}", error.hint) from None
        taken = {key: it for key, it in inputs.items() if flow.inputs is None or key in flow.inputs}
        request.inputs, request.vars = taken | (request.inputs or {}), arguments.vars | request.vars
        request.secret_names = state.root.secret_names

    def _checked_labels(self, labels: Mapping[str, str], known: Collection[str]) -> dict[str, str]:
        for name, text in labels.items():
            if fault := check_label_name(name):
                raise refusal("invalid_request", fault)
            if len(text) > MAX_LABEL_LENGTH:
                message = f"the label '{name}' is longer than {MAX_LABEL_LENGTH} characters"
                raise refusal("invalid_request", message)
        if labels and len({*labels, *known}) > MAX_LABELS:
            raise refusal("invalid_request", f"a run may have {MAX_LABELS} labels")
        return {name: label_text(self._ports, text) for name, text in labels.items()}

    async def _check_backlog(self) -> None:
        now = self._ports.clock.now()
        if abs(now - self._counted_at) >= _RECOUNT_AFTER:
            self._counted_at = now
            self._queued = await self._ports.store.count_queued()
        if self._queued >= self._max_queued:
            message = f"{self._queued:,} runs and steps are queued"
            message += f", and the limit is {self._max_queued:,}"
            raise refusal("overloaded", message, "Try again later, or raise --max-queued.")
