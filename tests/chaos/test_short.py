"""A few seconds of chaos. `make chaos` runs full.py."""

from tests.chaos import faults, flows
from tests.chaos.trial import run_trial
from tests.chaos.verdict import report, struck, violations


async def test_nothing_is_lost_and_nothing_happens_twice(shell, counters, random):
    plan = faults.mixed(rounds=1, longest=1)
    trial = await run_trial(
        shell, counters, random, flows=flows.honest(counters), plan=plan, runs_per_fault=10
    )
    assert violations(trial) == [], report(trial)
    assert any(attempts for _, attempts in struck(trial)), report(trial)


async def test_a_step_wrongly_declared_idempotent_is_caught(shell, counters, random):
    def plan(random, server, executors):
        return [faults.Fault("SIGKILL", executors[0], 0)]

    careless = flows.wrongly_declared(counters)
    trial = await run_trial(
        shell, counters, random, flows=careless, plan=plan, runs_per_fault=10, executors=1
    )
    found = violations(trial)
    assert found and all("took effect 2 times" in one for one in found), found
