"""Running the undos that are armed in one part of a run, latest success first.

A part is a run, a try of a scope or a subflow, or an iteration. Nothing here is walked again from
the top: the store says which undo is next, so memory does not grow with their number.
"""

from functools import partial

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.runs import undo_frames
from surefoot_server.engine.runs.notices import while_telling
from surefoot_server.engine.runs.undo_frames import load_run, load_step
from surefoot_server.engine.state import ArmedUndo, CacheEntry, Error, FailedUndo, StepRecord, Wait
from surefoot_server.engine.walk import Failure, Frame, Interrupted, StepContext


async def undo_try(context: StepContext) -> None:
    """For a scope or a subflow step whose try has failed."""
    await undo_part(try_frame(context), context.record.position)


def try_frame(context: StepContext) -> Frame:
    frame = context.frame.child()
    frame.part = f"{context.record.position}/"
    return frame


async def undo_part(frame: Frame, after: int) -> None:
    """`after` is a position before all that is in the frame's part, and after all around it."""
    if not frame.run.walk.root.has_undos:
        return
    state, part = frame.run.walk.state, frame.whole_part()
    await _await_outcomes(frame, part, after)
    await state.commit()
    held: list[StepRecord] = []
    before = None
    while (armed := await state.next_undo(part, after, before)) and not state.missing_key:
        step = await load_step(state, armed.path, armed.tries)
        if not await _undo(frame, armed, step):
            return
        # Held from one undo to the next, which mostly has the same steps around it.
        around = [key for key in armed.seen["around"] if key[2] > after]
        held = [await load_step(state, path, tries) for path, tries, _ in around]
        await _mark_undone(frame, step, held)
        before = armed.turn
    if armed:
        frame.run.log("warning", "Nothing is undone, since the run's values cannot be unsealed.")


def _is_called_off(frame: Frame) -> bool:
    return any(run.record.no_undo for run in frame.run.lineage)


async def _await_outcomes(frame: Frame, part: str, after: int) -> None:
    """Until an unknown outcome is decided, nobody knows what there is to undo."""
    state = frame.run.walk.state
    steps = await state.find_steps("undecided")
    unknown = [it for it in steps if it.part.startswith(part) and it.unknown_attempts]
    if not any(it.layers.undo for it in unknown) and not await state.next_undo(part, after, None):
        unknown = []
    root = state.root
    # One that has been decided since the last walk may have left a notice in flight.
    begun = [await load_step(state, path, tries) for path, tries in root.awaited]
    for step in [*(it for it in begun if it.part.startswith(part)), *unknown]:
        key, attempt = (step.path, step.tries), step.attempts[-1]
        if key not in root.awaited:
            root.awaited.append(key)
            state.save_run(root)
        error = next(iter(step.unknown_attempts), attempt).error
        assert error
        cause = f"{error.code}: {error.message}"
        wait = Wait("reconcile", step.path, message=cause, needs_person=True)
        waiting = partial(frame.run.wait, wait, partial(_is_settled, frame, step))
        await while_telling(frame, step, wait, str(attempt.number), waiting)
        root.awaited.remove(key)
        state.save_run(root)


def _is_settled(frame: Frame, step: StepRecord) -> bool:
    return not step.undecided or _is_called_off(frame) or frame.run.walk.state.missing_key


async def _undo(outer: Frame, armed: ArmedUndo, step: StepRecord) -> bool:
    """False if the undoing is to end here."""
    state, progress = outer.run.walk.state, step.layers.undo
    frame = await undo_frames.restore(outer, armed, step, await load_run(state, step.run))
    undo = frame.run.flow.undos[step.id]
    assert progress
    if not progress.begun:
        if _is_called_off(outer):
            return False
        progress.begun = True
        state.save_step(step)
    try:
        await frame.run_steps(undo.steps)
    except Interrupted:
        return False
    except Failure as failure:
        if not _is_called_off(outer):
            await _halt(outer, _undo_error(outer, step, failure.error))
        return False
    frame.run.log("info", "Undone.", step)
    return True


def _undo_error(outer: Frame, step: StepRecord, cause: Error) -> Error:
    first = outer.run.record.error
    details: Json = {"cause": cause.as_data(), "error": first.as_data() if first else None}
    message = f"the undo of {step.path} failed: {cause.code}: {cause.message}"
    place = cause.step_id, cause.step_name, cause.attempt
    return Error("undo_failed", message, *place, data.sketch(details), cause.path, cause.tries)


async def _halt(frame: Frame, error: Error) -> None:
    """Never returns. The run ends once its attempts have, and a resume walks to here again."""
    walk = frame.run.walk
    if walk.root.failed_undo or frame.duty == "notice":  # There is no run left to halt for it.
        raise Failure(error, "stop")
    walk.root.halting = walk.root.halting or FailedUndo(error, frame.run.record.id)
    walk.state.save_run(walk.root)
    await frame.run.halt()


async def _mark_undone(frame: Frame, step: StepRecord, around: list[StepRecord]) -> None:
    """The next resume of its run goes back into the step, and into those around it."""
    state, records = frame.run.walk.state, [step, *around]
    runs = {it.run: await load_run(state, it.run) for it in records}
    assert step.layers.undo
    step.status = "undone"
    step.layers.undo.armed, step.layers.undo.undone = False, True
    step.layers.undo.times += 1
    step.layers.undo.undone_at = frame.run.walk.ports.clock.now()
    state.disarm_undo(step)
    for record in records:
        run = runs[record.run]
        if run.undone_from is None or record.position < run.undone_from:
            run.undone_from = record.position
            state.save_run(run)
        if record is step or (record.layers.redo, record.resumes) != (True, run.resumes):
            record.layers.redo, record.resumes = True, run.resumes
            state.save_step(record)
            if digest := record.layers.cache_key:  # What it kept is no longer so.
                state.save_cache_entry(CacheEntry(digest, record.root, 0, None))
