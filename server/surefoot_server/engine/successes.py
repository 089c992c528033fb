"""The layers before a step and after its success: `skip_if`, `set`, `stop_if` and `wait_after`."""

import asyncio

from surefoot_server.data import Json
from surefoot_server.engine.exits import Failure, Stopped
from surefoot_server.engine.records import Stop, Wait
from surefoot_server.engine.visits import Visit, Work
from surefoot_server.expressions import UNSET
from surefoot_server.flows.durations import parse_time
from surefoot_server.flows.limits import check_wait
from surefoot_server.flows.model import Until


def skip_if(inner: Work) -> Work:
    async def layer(visit: Visit) -> Json:
        record, condition = visit.record, visit.step.skip_if
        if condition and not record.begun:
            if await visit.test(condition):
                record.status = "skipped"
                return None
            record.begun = True
            visit.save()
        return await inner(visit)

    return layer


def after_success(inner: Work) -> Work:
    """Records a success before anything that could still fail, which makes it final."""

    async def layer(visit: Visit) -> Json:
        record, step = visit.record, visit.step
        if not record.succeeded:
            record.output = await inner(visit)
            record.succeeded = record.succeeded or "success"
            visit.frame.effects.unsafe = False  # No resume repeats a success.
            visit.checkpoint()
        if record.unusable_output:
            raise Failure(record.unusable_output)
        if not record.settled and (step.sets or step.stop_if or step.wait_after):
            await _settle(visit)
        if record.stops:
            await _stop_flow(visit, Stop(record.stops, record.output))
        if record.wait_until is not None:
            await visit.wait(Wait("wait_after", until=record.wait_until))
        record.status = record.succeeded
        return record.output

    return layer


async def _settle(visit: Visit) -> None:
    """Works out all three settings and then records them together, so a failure sets nothing."""
    step, record = visit.step, visit.record
    written = {}
    for name, value in step.sets.items():
        written[name] = await visit.evaluate(value, f"set {name}", result=record.output)
        if written[name] is UNSET:
            message = f"the value for vars.{name} is undefined; add `?? null` if that is meant"
            raise visit.failure("expression_error", message)
        visit.dump(written[name])

    seen = {"result": record.output, "vars": visit.frame.lookup("vars") | written}
    if step.stop_if and await visit.test(step.stop_if.when, **seen):
        record.stops = step.stop_if.outcome
    else:
        record.wait_until = await _end_of_wait(visit, seen)
    visit.frame.effects.vars.update(written)
    record.settled = True
    visit.checkpoint()


async def _end_of_wait(visit: Visit, seen: dict[str, Json]) -> float | None:
    setting, now = visit.step.wait_after, visit.world.clock.now()
    if setting is None:
        return None
    if isinstance(setting, Until):
        time = await visit.evaluate(setting.time, "wait_after", **seen)
        try:
            seconds = parse_time(None if time is UNSET else time) - now
        except ValueError as error:
            raise visit.invalid_setting("wait_after", time, str(error)) from None
    elif isinstance(setting, int | float):
        seconds = setting
    else:
        value = await visit.evaluate(setting, "wait_after", **seen)
        if (seconds := visit.positive_duration("wait_after", value)) < 1:
            raise visit.invalid_setting(
                "wait_after", value, f"it must be at least 1 s, not {value}"
            )
    if problem := check_wait(seconds, visit.frame.place):
        raise visit.failure(problem.code, f"step '{visit.step.id}': {problem.message}")
    return round(now + seconds, 3)


async def _stop_flow(visit: Visit, stop: Stop) -> None:
    await asyncio.sleep(0)  # Branches that began with this one get to start their first steps.
    if stop.outcome == "error":
        assert visit.step.stop_if
        message = f"the flow was stopped because {visit.step.stop_if.when.source}"
        stop.error = visit.error("stopped_by_condition", message)
    run = visit.run
    if run.record.stop is None:
        run.record.stop = stop
        run.save()
        run.walk.poke()
    raise Stopped
