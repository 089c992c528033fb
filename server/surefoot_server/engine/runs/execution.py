"""Taking a run through its steps, its output and its handler, to the status that it ends with."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.runs.ending import end_run
from surefoot_server.engine.runs.finalizing import end_after_failed_undo, finalize
from surefoot_server.engine.runs.flow_values import evaluate
from surefoot_server.engine.runs.handler import handle_failure
from surefoot_server.engine.runs.starting import begin
from surefoot_server.engine.state import INLINE_BYTES, Error, RunStatus, StepRecord
from surefoot_server.engine.walk import (
    ActiveRun,
    Cancellation,
    Exit,
    Failure,
    Frame,
    Interrupted,
    Level,
)
from surefoot_server.expressions import UNSET
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.model import Step


async def run_flow(
    run: ActiveRun,
    run_step: Callable[[Step, Frame], Awaitable[Json]],
    caller: Frame | None = None,
    fresh: bool = False,
) -> None:
    """Takes a run to its end, which its record then tells. A `fresh` run has no records yet."""
    record, walk = run.record, run.walk
    with run:
        await begin(run)
        if record.failed_undo:
            await end_after_failed_undo(_top_frame(run, run_step, caller))
            return
        while True:
            frame = _top_frame(run, run_step, caller)
            if record.ending:
                await _pass_over_steps(frame)
                status = record.ending
                break
            frame.fresh = (caller.fresh if caller else fresh) and not record.resumes
            status = await (_pass_over_steps(frame) if record.error else _run_steps(frame))
            if status != "failed" or not await handle_failure(frame):
                break
            record.handler_retries += 1
            record.reopen()
            run.time_limit.reset()
            run.save()
            run.log("info", "The handler's retry_if is true, so the run resumes.")
            await walk.state.commit()

        if not record.ending and frame.cancellation.level(walk.ports.clock.now()) is Level.CANCEL:
            status, record.error, record.output = "cancelled", None, None
        if record.halting:  # A cancellation has let the branch of the failed undo go by.
            await run.halt()
        if run.flow.finally_steps or walk.root.has_undos:
            status = await finalize(frame, status)
        if status == "success" and frame.propagated.tolerated:
            status = "completed_with_errors"
        record.tolerated, record.unknown = frame.propagated.tolerated, frame.propagated.unknown
        end_run(walk.ports, walk.state, record, status)


def _top_frame(
    run: ActiveRun, run_step: Callable[[Step, Frame], Awaitable[Json]], caller: Frame | None
) -> Frame:
    record = run.record

    def requested() -> Level:
        if record.cancelling:
            return Level.CANCEL
        if record.timed_out:
            return Level.ABORT
        return Level.DRAIN if record.stop else Level.NONE

    if caller is None:
        return Frame(run, run_step, Cancellation(requested=requested), part="!run/")
    return Frame(
        run,
        run_step,
        caller.cancellation.also(requested),
        enclosing=caller.enclosing,
        tries=caller.tries,
        place=caller.place,
        recovery=caller.recovery,
        duty=caller.duty,
        salt=caller.salt,
        caller=caller,
    )


async def _run_steps(frame: Frame) -> RunStatus:
    run, record = frame.run, frame.run.record
    try:
        try:
            output = await frame.run_steps(run.flow.steps)
        except Interrupted as interrupted:
            if record.timed_out:
                raise Failure(_timeout_error(run, interrupted.step)) from None
            if record.stop is None:
                record.output = None
                return "cancelled"
        if record.stop is None:
            record.output = await _output(frame, output)
        elif record.stop.error:
            raise Failure(record.stop.error)
        elif record.stop.outcome == "skipped":
            return "skipped"
    except Failure as failure:
        if not (record.stop and record.stop.error is failure.error):
            record.output = None
        record.error = failure.error
        record.reach = "stop" if failure.reach == "stop" else "propagate"
        # The handler starts with nothing cancelled, and a time limit of its own.
        record.stop = None
        run.time_limit.reset()
        run.save()
        run.log("error", f"The run failed: {record.error.code}: {record.error.message}")
        return "failed"
    return "completed_with_errors" if frame.propagated.tolerated else "success"


def _timeout_error(run: ActiveRun, step: StepRecord | None) -> Error:
    message = f"the run worked for more than {format_duration(run.flow.timeout)}"
    if step is None:
        return Error("run_timeout", message)
    message += f", and step {step.path.removeprefix(run.record.prefix)} was still going"
    return Error("run_timeout", message, path=step.path, tries=step.tries)


async def _pass_over_steps(frame: Frame) -> RunStatus:
    """The steps have ended already. This gathers their outputs again, for what follows them."""
    outside = frame.cancellation
    frame.cancellation = outside.also(lambda: Level.DRAIN)
    with suppress(Exit):
        await frame.run_steps(frame.run.flow.steps)
    frame.cancellation = outside
    return "failed"


async def _output(frame: Frame, last: Json) -> Json:
    run = frame.run
    if run.flow.output is None or frame.propagated.ends_branch:
        return last
    output = await evaluate(frame, run.walk.ports.sandbox.evaluate, run.flow.output, run.record.id)
    if output is UNSET:
        message = "the flow's output is undefined; add `?? null` if that is meant"
        raise Failure(Error("expression_error", message))
    try:
        size = data.check(output)
    except data.TooLarge as error:
        raise Failure(Error("result_too_large", f"the flow's output: {error}")) from None
    return run.walk.state.store_value(output) if size > INLINE_BYTES else output
