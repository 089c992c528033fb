"""What a run does once its end is certain: its undos, and then its `finally`."""

from surefoot_server.engine.runs.ending import end_run
from surefoot_server.engine.runs.notices import tell
from surefoot_server.engine.runs.undo_frames import load_run, unstoppable
from surefoot_server.engine.runs.undoing import undo_part
from surefoot_server.engine.state import Error, Paused, RunRecord, RunStatus, StepRecord
from surefoot_server.engine.walk import (
    ActiveRun,
    Cancellation,
    Failure,
    Frame,
    Interrupted,
    Level,
    StepContext,
    release_all,
)
from surefoot_server.flows.durations import format_duration


async def finalize(frame: Frame, status: RunStatus) -> RunStatus:
    """Gives the status that the run ends with. The frame has seen all of the run's steps."""
    run, record = frame.run, frame.run.record
    if record.ending is None:
        record.ending = status
        run.save()
    if status in ("failed", "cancelled") and not record.in_finally:
        try:
            await undo_part(frame, record.parent_position)
        except Failure as failure:
            status, record.error, record.reach = "failed", failure.error, "stop"
        if status == "failed" and record.cancelling:
            status, record.error, record.output = "cancelled", None, None
    if not run.flow.finally_steps or record.started_at is None or not record.admitted:
        return status

    if not record.in_finally:
        record.ending, record.in_finally = status, True
        run.time_limit.reset()
        run.save()
    error = await _run_finally(frame, "finally", record.endings + 1, record.error)
    if error and status not in ("failed", "cancelled"):
        # `endings` stays, so that a resume goes on with these steps and repeats none.
        record.error, record.reach, record.output = error, "propagate", None
        return "failed"
    record.endings += 1
    return status


async def _run_finally(top: Frame, name: str, number: int, error: Error | None) -> Error | None:
    frame, record = top.child(), top.run.record
    frame.set_aside(top.duty or "cleanup")
    frame.cancellation = unstoppable(top.run.walk.state).also(
        lambda: Level.ABORT if record.timed_out else Level.NONE
    )
    frame.fresh, frame.salt = False, f"{top.salt} {name} {number}"
    frame.bind(error=error.as_data() if error else None)
    frame.mark_try(name, number)  # No step can have this id.
    try:
        await frame.run_steps(top.run.flow.finally_steps)
        return None
    except Failure as failure:
        failed = failure.error
    except Interrupted:
        limit = format_duration(top.run.flow.timeout)
        failed = Error("run_timeout", f"`finally` worked for more than {limit}")
        if not record.timed_out:
            failed = Error("missing_key", "the run's values cannot be unsealed")
    finally:
        top.propagated.add_flags(frame.propagated)
    top.run.log("error", f"The flow's `finally` failed: {failed.code}: {failed.message}")
    return failed


async def end_after_failed_undo(top: Frame) -> None:
    """Ends a run and its subflows with their steps as they are, for a resume to go on from."""
    walk, root = top.run.walk, top.run.record
    state, failed = walk.state, root.failed_undo
    assert failed
    if not failed.runs:
        steps, records = await state.find_steps("unended"), await state.unended_runs()
        failed.runs = {it.id: Paused(it.error, it.stop, it.timed_out) for it in records}
        for record in records:
            record.timed_out = False
            state.save_run(record)
        for step in steps:
            _pause(top, step)
        top.run.log("error", f"The run failed: undo_failed: {failed.error.message}")
        top.run.time_limit.reset()
        top.run.save()

    runs = [await _stand_in(top.run, await load_run(state, run_id)) for run_id in failed.runs]
    prefix = (await load_run(state, failed.run)).prefix
    told = [run for run in runs if prefix.startswith(run.record.prefix)]
    need = {"kind": "undo", "path": failed.error.path, "message": failed.error.message}
    need["url"], number = walk.ports.links.to_run(root.id), root.undo_resumes + 1
    await tell(top, told, need, "", str(number), Cancellation())
    for run in runs:
        if run.flow.finally_steps:
            frame = Frame(run, top.run_step, top.cancellation, tries=run.record.tries)
            frame.salt = f" {run.record.id}"
            await _gather_outputs(frame)
            await _run_finally(frame, "undo-failed", number + 1, failed.error)
    for run in runs:
        run.record.error = failed.error
        end_run(walk.ports, state, run.record, "failed")
    root.needs_person = True


def _pause(top: Frame, step: StepRecord) -> None:
    if not step.undecided:
        release_all(top.run.walk.state, step)
        step.wait = None
        if step.status in ("queued", "running", "waiting"):
            step.status = "cancelled"
        top.run.walk.state.save_step(step)


async def _stand_in(root: ActiveRun, record: RunRecord) -> ActiveRun:
    walk = root.walk
    flow = await walk.ports.store.flow(record.flow, record.version)
    return root.stand_in(record, flow, (await walk.state.arguments(record)).inputs, 0)


async def _gather_outputs(frame: Frame) -> None:
    """As passing over the steps would, but it never enters the one that has not ended."""
    for step in frame.run.flow.steps:
        record = await frame.run.walk.state.step(frame.path_of(step.id), frame.tries)
        if record is None or record.exit is None:
            return
        context = StepContext(step, frame, record)
        await context.restore()
        frame.absorb(context.frame)
        frame.nodes[step.id] = record
