"""Ending a run that cannot be walked, so that it harms no other and hides no attempt."""

from surefoot_server.engine import caching, unknown
from surefoot_server.engine.exits import Damaged
from surefoot_server.engine.records import Error, RunRecord, StepRecord
from surefoot_server.engine.runs import end_run
from surefoot_server.engine.walks import Host


def fail_damaged_run(host: Host, root: RunRecord, cause: Exception) -> None:
    if isinstance(cause, Damaged):
        error = cause.error
    else:
        error = Error("internal_error", "the run cannot go on; the server's log says why")
    world = host.world
    for step in world.records.unended_steps(root.id):
        _close(host, step, error)
    for run in world.records.unended_runs(root.id):
        run.error = error
        end_run(world, run, "failed")


def _close(host: Host, step: StepRecord, error: Error) -> None:
    now = host.world.clock.now()
    attempt = step.attempts[-1] if step.attempts else None
    if attempt and attempt.ended_at is None:
        attempt.ended_at, attempt.error = now, error
        if attempt.id:
            attempt.effect, attempt.may_report = "unknown", True
    if (
        attempt
        and attempt.effect == "unknown"
        and not (attempt.decision or step.undecided)
        and not (step.declarations and step.declarations.idempotent)
    ):
        unknown.list_as_undecided(host, step, attempt)
    if not step.undecided:
        caching.release_claim(host, step)
    step.status = "outcome_unknown" if step.undecided else step.succeeded or "cancelled"
    step.exit, step.wait, step.ended_at = "interrupted", None, now
    host.world.records.save_step(step)
