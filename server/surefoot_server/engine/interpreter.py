"""Running one step: the layers that it uses, in their order, around the work of its kind."""

from functools import cache

from surefoot_server.data import Json, printable
from surefoot_server.engine.kinds import KINDS, is_partly_delivered
from surefoot_server.engine.layers import LAYERS
from surefoot_server.engine.state import ActionState, RunRecord, StepExit, StepRecord, StepStatus
from surefoot_server.engine.walk import (
    Exit,
    Failure,
    Frame,
    Interrupted,
    Layer,
    Level,
    StepContext,
    Stopped,
    Work,
    release_all,
)
from surefoot_server.flows.model import Step

_NEXT = StepExit()


async def run_step(step: Step, frame: Frame) -> Json:
    """Takes the step to its end, unless an earlier walk did, and then does as its record says."""
    walk, path = frame.run.walk, frame.path_of(step.id)
    found = None if frame.fresh else await walk.state.step(path, frame.tries)
    if walk.root.halting and found is None:
        await frame.run.halt()
    record = _enter(step, frame, path, found)
    context = StepContext(step, frame, record)
    if found and (record.exit or record.succeeded or record.layers.in_error_path):
        await context.restore()

    early: Exit | None = None
    if record.exit is None:
        try:
            record.output = await _work(step.kind, step.settings)(context)
        except Exit as raised:
            early = raised
        _leave(context, early)

    frame.absorb(context.frame)
    frame.nodes[step.id] = record
    assert record.exit
    if record.exit.way == "next":
        return record.output
    if record.exit.error:
        raise Failure(record.exit.error, record.exit.reach)
    if record.exit.way == "stop":
        raise Stopped
    raise Interrupted(early.step if isinstance(early, Interrupted) and early.step else record)


@cache
def _work(kind: str, settings: frozenset[str]) -> Work:
    work = KINDS[kind]
    for layer, used_by in LAYERS:
        if used_by is None or used_by & settings:
            work = _wrapped(layer, work)
    return work


def _wrapped(layer: Layer, inner: Work) -> Work:
    return lambda context: layer(context, inner)


def _enter(step: Step, frame: Frame, path: str, record: StepRecord | None) -> StepRecord:
    walk, run, resumes = frame.run.walk, frame.run.record, frame.run.resumes
    if record and (
        record.resumes >= resumes or (record.finished and not _is_redone(step, record, run))
    ):
        walk.passed += 1
        return record

    now = walk.ports.clock.now()
    if frame.cancellation.level(now) is not Level.NONE:
        raise Interrupted
    if record:
        record.layers.redo |= record.finished
        record.reopen(resumes, now)
        if record.kind != step.kind and not record.succeeded:  # It is on another version now.
            record.kind, record.kind_state = step.kind, None
    else:
        record = StepRecord(run.root, path, frame.tries, run.id, step.id, "", step.kind, now)
        record.resumes, record.is_cleanup = resumes, frame.duty == "cleanup"
        # After a resume, steps further on may have records although this one had none.
        frame.fresh = frame.fresh or not resumes
    record.run, record.name, around = run.id, printable(step.name), frame.enclosing
    record.parent_path = around.path if around else ""
    record.parent_position = around.position if around and around.run == run.id else 0
    walk.state.save_step(record)
    return record


def _is_redone(step: Step, record: StepRecord, run: RunRecord) -> bool:
    """A transform after an undone step may hold that step's old output, so it is redone too."""
    if record.layers.redo:
        return True
    is_later = run.redo_from is not None and record.position > run.redo_from
    is_harmless = step.kind in ("transform", "if", "scope", "parallel") and not step.wait_after
    return is_later and is_harmless and record.kind == step.kind and record.status == "success"


def _leave(context: StepContext, early: Exit | None) -> None:
    record = context.record
    if early is None:
        record.exit = _NEXT
    elif isinstance(early, Failure):
        record.exit = StepExit("fail", early.error, early.reach)
        if not record.layers.in_error_path:
            record.status, record.error = "failed", early.error
    else:
        record.exit = StepExit("stop" if isinstance(early, Stopped) else "interrupted")
        record.status = _status_when_interrupted(record)
    if early and is_partly_delivered(record):
        # A person has to say whether the others are still to get it.
        record.state(ActionState).undecided = context.frame.propagated.unknown = True
    if _may_need_undoing(record) and context.frame.duty != "notice":
        record.state(ActionState).undecided = True
    if record.undecided:
        record.part = context.frame.whole_part()
    elif record.permits:
        release_all(context.state, record)
    record.wait, record.ended_at = None, context.ports.clock.now()
    context.checkpoint()
    context.ports.observer.step_ended(record)


def _may_need_undoing(record: StepRecord) -> bool:
    """An idempotent step is run again until it answers. This one has ended before it did."""
    undo, declared = record.layers.undo, record.declarations
    if undo is None or undo.armed or declared is None or declared.recovery != "rerun":
        return False
    return bool(record.unknown_attempts)


def _status_when_interrupted(record: StepRecord) -> StepStatus:
    if record.layers.in_error_path:
        return "failed_handled"
    if record.undecided:
        return "outcome_unknown"
    if record.exit and record.exit.way == "stop":
        return "stopped_flow"
    return record.succeeded or "cancelled"
