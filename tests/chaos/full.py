"""What `make chaos` runs. Its name keeps it out of the ordinary tests."""

import pytest

from tests.chaos import faults, flows
from tests.chaos.trial import run_trial
from tests.chaos.verdict import report, struck, violations

# A frozen executor's connections stay open, so it takes three timeouts to find that it is lost.
LONGEST_FREEZE = 18


@pytest.mark.timeout(900)
async def test_a_thousand_runs_through_a_hundred_signals(shell, counters, random):
    plan = faults.mixed(rounds=26, longest=LONGEST_FREEZE)
    trial = await run_trial(
        shell, counters, random, flows=flows.honest(counters), plan=plan, runs_per_fault=10
    )
    print(f"\n{report(trial)}")
    assert violations(trial) == []
    assert sum(bool(attempts) for _, attempts in struck(trial)) > len(trial.faults) / 2
