"""`set`, `stop_if` and `wait_after`. They are recorded together, so a failure sets nothing."""

import asyncio
from typing import Literal

from surefoot_server.data import Json
from surefoot_server.engine.state import Stop, SuccessState, Wait
from surefoot_server.engine.walk import StepContext, Stopped, Work
from surefoot_server.expressions import UNSET
from surefoot_server.flows.durations import parse_time
from surefoot_server.flows.limits import check_wait
from surefoot_server.flows.model import Until


async def after_success(context: StepContext, inner: Work) -> Json:
    output = await inner(context)
    record = context.record
    success, status, record.status = record.layers.success, record.status, "running"
    assert success
    if not success.evaluated:
        await _evaluate(context, success)
    if success.stops:
        await _stop_flow(context, success.stops)
    if success.wait_until is not None:
        await context.wait(Wait("wait_after", until=success.wait_until))
    record.status = status
    return output


async def _evaluate(context: StepContext, success: SuccessState) -> None:
    step, values, output = context.step, context.values, context.record.output
    written = {}
    for name, value in step.sets.items():
        result = await values.evaluate(value, "set", f"set {name}", result=output)
        if result is UNSET:
            message = f"the value for vars.{name} is undefined; add `?? null` if that is meant"
            raise context.failure("expression_error", message, setting="set")
        written[name] = await context.keep(result, len(values.dump(result)))

    seen = {"result": output, "vars": context.frame.variables(written)}
    if step.stop_if and await values.test(step.stop_if.when, "stop_if", **seen):
        success.stops = step.stop_if.outcome
    else:
        success.wait_until = await _end_of_wait(context, seen)
    context.frame.propagated.vars.update(written)
    success.evaluated = True
    context.checkpoint()


async def _end_of_wait(context: StepContext, seen: dict[str, Json]) -> float | None:
    setting, values, now = context.step.wait_after, context.values, context.ports.clock.now()
    if setting is None or context.record.layers.waited:
        return None
    if isinstance(setting, Until):
        time = await values.evaluate(setting.time, "wait_after", "wait_after", **seen)
        try:
            seconds = parse_time(None if time is UNSET else time) - now
        except ValueError as error:
            raise values.invalid_setting("wait_after", time, str(error)) from None
    elif isinstance(setting, int | float):
        seconds = setting
    else:
        value = await values.evaluate(setting, "wait_after", "wait_after", **seen)
        if (seconds := values.positive_duration("wait_after", value)) < 1:
            why = f"it must be at least 1 s, not {value}"
            raise values.invalid_setting("wait_after", value, why)
    if problem := check_wait(seconds, context.frame.place):
        message = f"step '{context.step.id}': {problem.message}"
        raise context.failure(problem.code, message, setting="wait_after")
    return round(now + seconds, 3)


async def _stop_flow(context: StepContext, outcome: Literal["success", "skipped", "error"]) -> None:
    await asyncio.sleep(0)  # Branches that began with this one get to start their first steps.
    stop, run = Stop(outcome), context.run
    if outcome == "error":
        assert context.step.stop_if
        message = f"the flow was stopped because {context.step.stop_if.when.source}"
        stop.error = context.record.new_error("stopped_by_condition", message)
    if run.record.stop is None:
        run.record.stop, run.record.output = stop, context.record.output
        run.save()
        context.walk.notify()
    raise Stopped
