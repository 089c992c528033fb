"""Playing one case."""

from contextlib import closing
from dataclasses import dataclass, field

from surefoot_server.data import Json
from surefoot_server.engine.records import RunRecord
from surefoot_server.expressions import Sandbox
from surefoot_server.flows.durations import format_duration, parse_duration
from surefoot_server.flows.model import Flow
from surefoot_server.problems import Refused
from surefoot_server.rehearsal import expectations, step_names
from surefoot_server.rehearsal.cases import Case
from surefoot_server.rehearsal.mocks import Mocks
from surefoot_server.rehearsal.stage import Stage
from surefoot_server.rehearsal.timeline import timeline
from surefoot_server.rehearsal.virtual_time import START, VirtualClock
from surefoot_server.store.database import Database


@dataclass(frozen=True, slots=True)
class Result:
    # Empty if the case passed.
    failures: list[str]
    timeline: list[str] = field(default_factory=list)


def play(case: Case, sandbox: Sandbox) -> Result:
    """The sandbox must be a blocking one, or time would pass while it works."""
    if not any(wanted or key not in ("calls", "steps") for key, wanted in case.expect.items()):
        return Result(["the case expects nothing, so it could never fail"])
    try:
        flows = case.read_flows()
        clock = VirtualClock()
        with closing(Database.in_memory()) as database:
            return clock.run(_play(case, flows, database, clock, sandbox))
    except Refused as refused:
        return Result(expectations.of_refusal(case.expect, refused))


async def _play(
    case: Case, flows: list[Flow], database: Database, clock: VirtualClock, sandbox: Sandbox
) -> Result:
    mocks = Mocks(case.mocks, clock, sandbox)
    stage = Stage(database, mocks, case.secrets)
    try:
        stage.publish(flows[::-1])
        run = stage.commands.start(flows[0].name, case.inputs, case.vars)
        if mistakes := step_names.check(case, flows):
            return Result(mistakes)
        for event in sorted(case.events, key=lambda event: parse_duration(event["at"])):
            await clock.rest(until=START + parse_duration(event["at"]))
            try:
                act(stage, run, event)
            except Refused as refused:
                at = format_duration(clock.now() - START)
                mocks.faults.append(f"the event at {at} was refused: {refused}")
        await clock.rest()
        steps = stage.steps(run)
        failures = expectations.of_run(case.expect, stage, run, steps)
        failures = [*dict.fromkeys(mocks.faults), *failures]
        return Result(failures, timeline(run, steps) if failures else [])
    finally:
        await stage.close()


def act(stage: Stage, run: RunRecord, event: dict[str, Json]) -> None:
    commands = stage.commands
    if path := event.get("approve") or event.get("reject"):
        by, comment = event.get("by", ""), event.get("comment", "")
        commands.approve(run.id, path, "reject" in event, by, comment)
    elif path := event.get("reconcile"):
        step = stage.store.last_step_at(run.id, path)
        attempt = len(step.attempts) if step else 0
        commands.reconcile(run.id, path, attempt, event["as"], event.get("output"), "")
    elif "cancel" in event:
        commands.cancel(run.id)
    else:
        commands.resume(run.id)
