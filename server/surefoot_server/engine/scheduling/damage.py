"""Runs that cannot be walked. They harm no other run, and hide no attempt."""

import logging
from collections.abc import Callable

from surefoot_server.engine.kinds import reconciliation
from surefoot_server.engine.ports import Damaged, NewerData, NotOwned, RunState, Unwritable
from surefoot_server.engine.runs import end_run
from surefoot_server.engine.state import Error, StepExit, StepRecord
from surefoot_server.engine.walk import Host
from surefoot_server.secrets import MissingKey

logger = logging.getLogger(__name__)


def check_readable(state: RunState) -> None:
    if state.root.damaged:
        assert state.root.error
        raise Damaged(state.root.error)
    if state.missing_key and not state.root.cancelling:
        raise MissingKey


def hold(state: RunState, cause: MissingKey | NewerData) -> None:
    """Leaves the run for an orchestrator that can read it."""
    run = state.root
    logger.error("a run is held", extra={"run": run.id, "problem": cause.message})
    run.hold = "missing_key" if isinstance(cause, MissingKey) else "newer_data"
    run.status, run.live, run.wake_at, run.needs_person = "waiting", False, None, True
    state.save_run(run)


async def fail_run(host: Host, state: RunState, cause: Exception) -> None:
    logger.error("a run cannot go on", extra={"run": state.root.id}, exc_info=cause)
    if isinstance(cause, Damaged):
        error = cause.error
    else:
        error = Error("internal_error", "the run cannot go on; the server's log says why")
    undecided = await state.find_steps("undecided")
    steps, runs = await state.find_steps("unended"), await state.unended_runs()
    for step in steps:
        _close(host, state, step, error)
    state.release_all(but=[step.holder for step in (*undecided, *steps) if step.undecided])
    for run in runs:
        run.error, run.halting, run.failed_undo = error, None, None
        end_run(host.ports, state, run, "failed")


def _close(host: Host, state: RunState, step: StepRecord, error: Error) -> None:
    now = host.ports.clock.now()
    attempt = step.attempts[-1] if step.attempts else None
    if attempt and attempt.ended_at is None:
        attempt.ended_at, attempt.error = now, error
        if attempt.id:
            attempt.effect, attempt.may_report = "unknown", True
    is_unknown = attempt and attempt.effect == "unknown" and not attempt.decision
    if attempt and is_unknown and not (step.declarations and step.declarations.idempotent):
        reconciliation.list_as_undecided(state, step)
        if attempt.may_report:
            host.collect_late(step, attempt)
    step.status = "outcome_unknown" if step.undecided else step.succeeded or "cancelled"
    step.exit, step.wait, step.ended_at = StepExit("interrupted"), None, now
    state.save_step(step)


async def fail_unwritable_runs(host: Host, drop: Callable[[str], None]) -> None:
    """Fails each run whose saves the database rejects."""
    store = host.ports.store
    while True:
        root, cause = await store.next_unwritable()
        drop(root)
        try:
            async with store.open(root) as state:
                if state and state.root.ended_at is None and not state.root.damaged:
                    await fail_run(host, state, cause)
                    drop(root)
                    await state.commit()
        except Unwritable:  # Not even its failure can be stored.
            await store.give_up(root)
        except NotOwned:
            pass
