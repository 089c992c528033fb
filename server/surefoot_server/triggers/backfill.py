"""Starting the runs of a schedule's past due times."""

from itertools import islice, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from surefoot_server.engine import Engine
from surefoot_server.engine.state import AuditEntry, Claim, RequestKey, backfill_key
from surefoot_server.expressions import ExpressionError
from surefoot_server.flows import cron
from surefoot_server.problems import Problem, Unmet, refusal
from surefoot_server.secrets import MissingSecret
from surefoot_server.store import ScheduleMark, SqlStore
from surefoot_server.triggers.schedules import due_key, iso, run_request

MOST_RUNS = 10_000


class Backfilled(NamedTuple):
    due: float
    # Empty if a dry run would start it.
    run_id: str
    created: bool


async def backfill(
    store: SqlStore,
    engine: Engine,
    name: str,
    span: tuple[float, float],
    asked: AuditEntry | None,
    dry_run: bool = False,
) -> list[Backfilled]:
    """Each due time has its key, so asking again finishes a backfill that was cut short."""
    version, _ = await engine.linker.find(name, 0)
    flow, marks = await store.flow(name, version), await store.schedules.of_flow(name)
    if not marks:
        raise Unmet(Problem("no_schedule", f"flow '{name}' has no schedule in force"))
    if [(it.cron, it.timezone) for it in marks] != [
        (it.cron, it.timezone) for it in flow.schedules
    ]:
        raise refusal("version_conflict", f"flow '{name}' has just been published", "Ask again.")
    start, end = span[0], min(span[1], engine.ports.clock.now())
    times = sorted((due, mark) for mark in marks for due in _due_times(mark, start, end))
    if len(times) > MOST_RUNS:
        message = f"that span has more than {MOST_RUNS:,} due times"
        raise refusal("too_large", message, "Backfill it in parts.")
    done = []
    for due, mark in times:
        # The schedule's own key comes first. The other outlasts its queue, as in a retirement.
        times_key = f"{backfill_key(name)} {mark.number} {mark.cron} {mark.timezone} {due}"
        entry = asked and replace(asked, details={"scheduled_for": iso(due)})
        keys = [due_key(mark, due), RequestKey(times_key, audit=entry)]
        if (earlier := await store.earlier_answer(keys)) or dry_run:
            done.append(Backfilled(due, earlier or "", False))
            continue
        try:
            request = await run_request(engine, flow, version, mark, due)
        except (ExpressionError, MissingSecret) as error:
            raise refusal(error.code, f"the inputs for {iso(due)}: {error.message}") from None
        request.started_by, request.backfill, request.hold = "backfill", True, None
        in_lane = [replace(claim, overflow="stay") for claim in request.claims]
        request.claims = [Claim(backfill_key(name)), *in_lane]
        done.append(Backfilled(due, await engine.start(request, keys), True))
    return done


def _due_times(mark: ScheduleMark, start: float, end: float) -> list[float]:
    times = cron.due_times(mark.cron, mark.timezone, start - 1)
    within = (due for due in takewhile(lambda due: due <= end, times) if due >= start)
    return list(islice(within, MOST_RUNS + 1))
