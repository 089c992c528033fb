"""Playing one case."""

from dataclasses import dataclass, field

from surefoot_server import data
from surefoot_server.engine import RunRequest
from surefoot_server.engine.state import (
    ApprovalAnswer,
    Approve,
    Cancel,
    Command,
    Reconcile,
    Resume,
)
from surefoot_server.expressions import Sandbox
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.model import Flow
from surefoot_server.problems import Refused, refusal
from surefoot_server.store import SqliteDatabase
from surefoot_server.testing import expectations, step_names
from surefoot_server.testing.cases import Act, Case
from surefoot_server.testing.harness import Harness
from surefoot_server.testing.mocks import Mocks
from surefoot_server.testing.timeline import Event, events_so_far, timeline
from surefoot_server.testing.virtual_time import START, VirtualClock


@dataclass(frozen=True, slots=True)
class Result:
    # Empty if the case passed.
    failures: list[str]
    timeline: list[str] = field(default_factory=list)


def play(case: Case, sandbox: Sandbox) -> Result:
    """The sandbox must be a blocking one, or time would pass while it works."""
    expects = any(
        wanted or key not in ("calls", "steps", "sent") for key, wanted in case.expect.items()
    )
    if not (expects or case.explore):
        return Result(["the case expects nothing, so it could never fail"])
    try:
        flows = case.read_flows()
        clock = VirtualClock()
        mocks = Mocks(case.mocks, clock, sandbox, case.run_script)
        return clock.run(_play(case, flows, clock, mocks))
    except Refused as refused:
        return Result(expectations.of_refusal(case.expect, refused))


async def _play(case: Case, flows: list[Flow], clock: VirtualClock, mocks: Mocks) -> Result:
    database = SqliteDatabase.in_memory()
    harness = Harness(database, mocks, case.secrets)
    try:
        await harness.engine.start_up()
        await harness.publish(flows[::-1])
        run_id = await harness.engine.start(RunRequest(flows[0].name, case.inputs, case.vars))
        if mistakes := step_names.check(case, flows):
            return Result(mistakes)
        earlier: list[Event] = []
        for event in sorted(case.events, key=lambda event: event.at):
            await clock.rest(until=START + event.at)
            if "resume" in event.written:
                run = await harness.run(run_id)
                earlier = events_so_far(run, await harness.steps(run), earlier)
                earlier.append((clock.now(), "the run: resumed"))
            try:
                await act(harness, run_id, event)
            except Refused as refused:
                at = format_duration(clock.now() - START)
                mocks.faults.append(f"the event at {at} was refused: {refused}")
        await clock.rest()
        run = await harness.run(run_id)
        steps = await harness.steps(run)
        failures = expectations.of_run(case.expect, run, steps, mocks)
        failures = [*dict.fromkeys(mocks.faults), *failures]
        return Result(failures, timeline(run, steps, earlier) if failures else [])
    finally:
        await harness.close()
        await database.close()


async def act(harness: Harness, run_id: str, wanted: Act) -> None:
    event = wanted.written
    if "send" in event:
        await harness.engine.send_event(event["send"], event.get("key", ""), event.get("data"))
        return
    command: Command
    if path := event.get("approve") or event.get("reject"):
        by, comment = (data.printable(event.get(key, "")) for key in ("by", "comment"))
        command = Approve(run_id, path, ApprovalAnswer("reject" in event, by, comment))
    elif path := event.get("reconcile"):
        steps = await harness.steps(await harness.run(run_id))
        tries = sorted((it for it in steps if it.path == path), key=lambda it: it.position)
        attempt = len(tries[-1].attempts) if tries else 0
        command = Reconcile(run_id, path, attempt, event["as"], data.dump(event.get("output")))
    elif "cancel" in event:
        command = Cancel(run_id, event.get("no_undo", False))
    else:
        command = await _resume(harness, run_id, wanted)
    await harness.engine.send(command)


async def _resume(harness: Harness, run_id: str, wanted: Act) -> Resume:
    if wanted.read_flows:
        flows, name = wanted.read_flows(), (await harness.run(run_id)).flow
        if flows[0].name != name:
            raise refusal("not_resumable", f"its flow is `{flows[0].name}`, and not `{name}`")
        await harness.publish(flows[::-1])
    event = wanted.written
    return Resume(
        run_id,
        version=0 if wanted.read_flows else None,
        rerun=event.get("from", []),
        outputs={path: data.dump(it) for path, it in event.get("outputs", {}).items()},
        forget=event.get("forget", []),
    )
