"""The end of a run."""

from surefoot_server.engine.ports import Ports, RunState
from surefoot_server.engine.state import RunRecord, RunStatus


def end_run(ports: Ports, state: RunState, run: RunRecord, status: RunStatus) -> None:
    run.status, run.ended_at = status, ports.clock.now()
    run.live, run.wake_at, run.hold, run.stop = False, None, None, None
    run.waits, run.needs_person = [], False
    if run.breaker and _counts_for_breaker(run):
        state.count_outcome(run, run.breaker)
    is_success = status in ("success", "completed_with_errors")
    if is_success and run.last_success and run.version > 0 and not run.backfill:
        state.note_success(run)
    while run.permits:
        state.release(run.permits.pop(), "")
    state.save_run(run)
    ports.observer.run_ended(run)


def _counts_for_breaker(run: RunRecord) -> bool:
    was_rejected = run.error and run.error.code == "approval_rejected"
    never_ran = run.status == "skipped" and not run.admitted
    return not (run.status == "cancelled" or was_rejected or never_ran)
