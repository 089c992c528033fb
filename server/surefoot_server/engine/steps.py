"""Running one step: the layers, in their order, around the work of its kind."""

from surefoot_server.data import Json
from surefoot_server.engine import actions, control, loops, subflows, unknown
from surefoot_server.engine.caching import cache
from surefoot_server.engine.exits import Exit, Failure, Interrupted, Stopped
from surefoot_server.engine.failures import continue_on_error, on_error
from surefoot_server.engine.frames import Frame
from surefoot_server.engine.halts import Level
from surefoot_server.engine.records import StepRecord, StepStatus
from surefoot_server.engine.retries import retry, total_timeout
from surefoot_server.engine.successes import after_success, skip_if
from surefoot_server.engine.visits import Visit, Work
from surefoot_server.flows import model

_KINDS: dict[type, Work] = {
    model.Action: actions.run_action,
    model.Transform: control.run_transform,
    model.Subflow: subflows.run_subflow,
    model.Scope: control.run_scope,
    model.If: control.run_if,
    model.Parallel: control.run_parallel,
    model.Loop: loops.run_loop,
    model.Approval: control.run_approval,
    model.Fail: control.run_fail,
}

# From the inside out. Each layer sees only what the one before it lets through.
_LAYERS = (
    retry,  # around one attempt, which is under `timeout`
    total_timeout,
    cache,
    after_success,  # `set`, `stop_if` and `wait_after`
    skip_if,
    continue_on_error,
    on_error,
)


def _layered(work: Work) -> Work:
    for layer in _LAYERS:
        work = layer(work)
    return work


_WORK = {kind: _layered(work) for kind, work in _KINDS.items()}


async def run_step(step: model.Step, frame: Frame) -> Json:
    """Takes the step to its end, unless an earlier walk did, and then does as its record says."""
    visit = _enter(step, frame)
    record = visit.record
    if record.exit is None:
        try:
            record.output = await _WORK[type(step.body)](visit)
        except Exit as early:
            _leave(visit, early)
        else:
            _leave(visit, None)

    frame.absorb(visit.frame)
    frame.nodes[step.id] = record
    if record.failure:
        raise Failure(record.failure, record.reach)
    if record.exit != "next":
        raise Stopped if record.exit == "stop" else Interrupted
    return record.output


def _enter(step: model.Step, frame: Frame) -> Visit:
    world, run, path = frame.run.world, frame.run.record, frame.path_of(step.id)
    record = None if frame.run.walk.first else world.records.step(run.root, path, frame.tries)
    now = world.clock.now()
    resuming = record is not None and record.exit != "next" and record.resumes < run.resumes
    if (record is None or resuming) and frame.halt.level(now) is not Level.NONE:
        raise Interrupted

    if record is None:
        record = StepRecord(run.root, path, frame.tries, run.id, step.id, step.name, step.kind, now)
        if around := frame.enclosing:
            record.parent_path = around.path
            record.parent_position = around.position if around.run == run.id else 0
        record.resumes = run.resumes
        world.records.save_step(record)
    elif resuming:
        record.reopen(run.resumes)
        world.records.save_step(record)
    else:
        frame.run.walk.passed += 1
    visit = Visit(step, frame, record)
    if record.exit or record.succeeded or record.handling:
        visit.restore()
    return visit


def _leave(visit: Visit, early: Exit | None) -> None:
    record = visit.record
    if early is None:
        record.exit = "next"
        visit.frame.effects.unsafe = False  # No resume comes back to a step that finished.
    elif isinstance(early, Failure):
        record.exit, record.failure, record.reach = "fail", early.error, early.reach
    else:
        record.exit = "stop" if isinstance(early, Stopped) else "interrupted"
        record.status = _status_when_interrupted(record)
    if early and unknown.is_partly_delivered(record):
        # To run it again would send it twice to some, so a person has to choose.
        record.undecided = visit.frame.effects.unknown = True
    record.wait, record.ended_at = None, visit.world.clock.now()
    visit.checkpoint()
    visit.world.observer.step_ended(record)


def _status_when_interrupted(record: StepRecord) -> StepStatus:
    if record.handling:
        return "failed_handled"
    if record.undecided:
        return "outcome_unknown"
    if record.exit == "stop":
        return "stopped_flow"
    return record.succeeded or "cancelled"
