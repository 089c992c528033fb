"""The flow's own `on_error`, which runs when the run is about to fail and may resume it."""

from surefoot_server.engine.runs.flow_values import evaluate
from surefoot_server.engine.runs.resumption import would_repeat_unsafe_step
from surefoot_server.engine.walk import FINAL_CODES, Failure, Frame, Interrupted, Level

_MOST_RETRIES = 3


async def handle_failure(failed: Frame) -> bool:
    """Runs the handler, if there is one, and says whether the run is to resume."""
    run, record, handler = failed.run, failed.run.record, failed.run.flow.handler
    if handler is None:
        return False
    assert record.error
    ports, frame = run.walk.ports, failed.child()
    frame.bind(error=record.error.as_data())
    frame.mark_try("on-error", record.resumes + 1)  # No step can have this id.
    try:
        await frame.run_steps(handler.steps)
        retry = handler.retry_if is not None and await evaluate(
            frame, ports.sandbox.test, handler.retry_if, f"{record.id} {record.resumes}"
        )
    except Failure as failure:
        run.log("error", f"The flow's handler failed: {failure}")
        retry = False
    except Interrupted:
        retry = False
    failed.propagated.unknown |= frame.propagated.unknown
    if not retry:
        return False
    objection = await _objection_to_resuming(failed)
    if frame.cancellation.level(ports.clock.now()) is not Level.NONE:
        return False
    if objection:
        run.log("warning", f"The handler's retry_if is true, but {objection}.")
    return not objection


async def _objection_to_resuming(failed: Frame) -> str | None:
    record = failed.run.record
    assert record.error
    if failed.propagated.unknown:
        return "the outcome of a step is unknown"
    if await would_repeat_unsafe_step(failed):
        return "a step that is not safe to repeat would run again"
    if record.error.code in FINAL_CODES or record.error.code == "cancelled":
        return f"nothing retries {record.error.code}"
    if record.handler_retries >= _MOST_RETRIES:
        return f"it has resumed the run {_MOST_RETRIES} times already"
    return None
