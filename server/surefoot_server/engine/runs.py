"""A whole run: its steps, its output, the flow's handler and the status it ends with."""

from contextlib import suppress

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.exits import Exit, Failure, Interrupted
from surefoot_server.engine.frames import Frame, View
from surefoot_server.engine.halts import Halt, Level
from surefoot_server.engine.records import Error, RunRecord, RunStatus
from surefoot_server.engine.retries import FINAL_CODES
from surefoot_server.engine.walks import ActiveRun
from surefoot_server.engine.world import World
from surefoot_server.expressions import UNSET, ExpressionError
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.model import Handler
from surefoot_server.secrets import MissingSecret

_MOST_HANDLER_RETRIES = 3


async def run_flow(run: ActiveRun, caller: Frame | None = None) -> None:
    """Takes a run to its end, which its record then tells."""
    record = run.record
    with run:
        while True:
            frame = _top_frame(run, caller)
            if record.error is None:
                status = await _run_steps(frame)
            else:
                status = await _pass_over_steps(frame)
            if status == "failed" and run.flow.handler and await _handle(frame, run.flow.handler):
                record.handler_retries += 1
                record.reopen()
                run.restart_time_limit()
                run.save()
                run.log("info", "The handler's retry_if is true, so the run resumes.")
                await run.world.records.commit()
                run.walk.first = False
                continue
            if _level(frame) is Level.CANCEL:
                status, record.error, record.output = "cancelled", None, None
            record.effects = frame.effects
            record.effects.vars, record.effects.last_output = {}, None
            return end_run(run.world, record, status)


def end_run(world: World, record: RunRecord, status: RunStatus) -> None:
    record.status, record.ended_at = status, world.clock.now()
    record.live, record.wake_at, record.held, record.stop = False, None, None, None
    record.waits, record.needs_person = [], False
    world.records.save_run(record)
    world.observer.run_ended(record)


def _top_frame(run: ActiveRun, caller: Frame | None) -> Frame:
    record = run.record

    def called_for() -> Level:
        if record.cancelling:
            return Level.CANCEL
        if record.timed_out:
            return Level.ABORT
        return Level.DRAIN if record.stop else Level.NONE

    if caller is None:
        return Frame(run, Halt(called_for=called_for))
    return Frame(
        run,
        caller.halt.also(called_for),
        enclosing=caller.enclosing,
        tries=caller.tries,
        place=caller.place,
        recovery=caller.recovery,
    )


async def _run_steps(frame: Frame) -> RunStatus:
    run, record = frame.run, frame.run.record
    try:
        try:
            output = await frame.run_steps(run.flow.steps)
        except Interrupted:
            if record.timed_out:
                message = f"the run worked for more than {format_duration(run.flow.timeout)}"
                raise Failure(Error("run_timeout", message)) from None
            if record.stop is None:
                return "cancelled"
        if stop := record.stop:
            record.output = stop.output
            if stop.error:
                raise Failure(stop.error)
            if stop.outcome == "skipped":
                return "skipped"
        else:
            record.output = await _output(frame, output)
    except Failure as failure:
        record.error = failure.error
        record.reach = "stop" if failure.reach == "stop" else "propagate"
        # The handler starts with no halt and a time limit of its own.
        record.stop = None
        run.restart_time_limit()
        run.save()
        run.log("error", f"The run failed: {record.error.code}: {record.error.message}")
        return "failed"
    return "completed_with_errors" if frame.effects.tolerated else "success"


async def _pass_over_steps(frame: Frame) -> RunStatus:
    """The steps have failed already. This gathers their outputs again, for the handler."""
    halt = frame.halt
    frame.halt = halt.also(lambda: Level.DRAIN)
    with suppress(Exit):
        await frame.run_steps(frame.run.flow.steps)
    frame.halt = halt
    return "failed"


async def _output(frame: Frame, last: Json) -> Json:
    run = frame.run
    if run.flow.output is None or frame.effects.ends_branch:
        return last
    try:
        output = await run.world.sandbox.evaluate(
            run.flow.output, View(frame.lookup), now=run.world.clock.now(), seed=run.record.id
        )
        if output is UNSET:
            message = "the flow's output is undefined; add `?? null` if that is meant"
            raise Failure(Error("expression_error", message))
        data.check(output)
    except (ExpressionError, MissingSecret) as error:
        raise Failure(Error(error.code, run.world.secrets.mask_text(error.message))) from None
    except data.TooLarge as error:
        raise Failure(Error("result_too_large", f"the flow's output: {error}")) from None
    return output


async def _handle(failed: Frame, handler: Handler) -> bool:
    """Runs the flow's handler, and says whether the run is to resume."""
    run, record, frame = failed.run, failed.run.record, failed.child()
    assert record.error
    frame.bind(error=record.error.as_data())
    frame.mark_try("on-error", record.resumes + 1)  # No step can have this id.
    try:
        await frame.run_steps(handler.steps)
        retry = handler.retry_if is not None and await run.world.sandbox.test(
            handler.retry_if,
            View(frame.lookup),
            now=run.world.clock.now(),
            seed=f"{record.id} {record.resumes}",
        )
    except (Failure, ExpressionError, MissingSecret) as error:
        run.log("error", f"The flow's handler failed: {error}")
        retry = False
    except Interrupted:
        retry = False
    failed.effects.unknown |= frame.effects.unknown
    if not retry or _level(frame) is not Level.NONE:
        return False
    if objection := _objection_to_resuming(record, failed):
        run.log("warning", f"The handler's retry_if is true, but {objection}.")
    return not objection


def _objection_to_resuming(record: RunRecord, failed: Frame) -> str | None:
    assert record.error
    if failed.effects.unknown:
        return "the outcome of a step is unknown"
    if failed.effects.unsafe:
        return "a step that is not safe to repeat would run again"
    if record.error.code in FINAL_CODES or record.error.code == "cancelled":
        return f"nothing retries {record.error.code}"
    if record.handler_retries >= _MOST_HANDLER_RETRIES:
        return f"it has resumed the run {_MOST_HANDLER_RETRIES} times already"
    return None


def _level(frame: Frame) -> Level:
    return frame.halt.level(frame.run.world.clock.now())
