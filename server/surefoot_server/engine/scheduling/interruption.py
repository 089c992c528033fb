"""What an orchestrator that advances only some runs does about a crash that cut off the others."""

from contextlib import suppress

from surefoot_server.engine.kinds import action_limits, reconciliation
from surefoot_server.engine.ports import NewerData, Ports, RunState
from surefoot_server.engine.state import StepRecord, Wait
from surefoot_server.secrets import MissingKey

_MESSAGE = "the executor ended while it had the attempt"


async def list_lost_attempts(ports: Ports) -> None:
    """Records the attempts whose executors are gone, as the run's next walk would.

    It evaluates nothing, since this orchestrator may lack the run's secrets. The run stays due.
    """
    for root in await ports.store.interrupted():
        with suppress(NewerData, MissingKey):
            async with ports.store.open(root) as state:
                for step in await state.find_steps("unended") if state else ():
                    assert state
                    _list_if_lost(ports, state, step)
    await ports.store.commit()


def _list_if_lost(ports: Ports, state: RunState, step: StepRecord) -> None:
    attempt, declared = step.open_attempt, step.declarations
    if not (attempt and declared) or attempt.ended_at is not None or declared.recovery == "rerun":
        return
    if not ports.executors.has_ended(attempt):
        return
    attempt.ended_at = attempt.stopped_at = ports.clock.now()
    attempt.error = step.new_error("executor_lost", _MESSAGE)
    attempt.effect, attempt.retryable, attempt.lost = "unknown", True, True
    step.status = "outcome_unknown"
    step.wait = Wait(
        "reconcile", step.path, message=f"executor_lost: {_MESSAGE}", needs_person=True
    )
    reconciliation.list_as_undecided(state, step)
    action_limits.release_limits(state, step)
    state.root.status = "outcome_unknown"
    state.root.waits = [*state.root.waits, step.wait]
    state.save_run(state.root)
