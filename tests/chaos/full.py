"""What `make chaos` runs. Its name keeps it out of the ordinary tests."""

import pytest

from tests.chaos import deployments, faults, flows
from tests.chaos.trial import run_trial
from tests.chaos.verdict import report, struck, violations

# A frozen executor's connections stay open, so it takes three timeouts to find that it is lost.
LONGEST_FREEZE = 18

TRIALS = {
    "separate executors": (deployments.separate, faults.mixed(16, LONGEST_FREEZE)),
    "cluster": (deployments.cluster, faults.of_a_cluster(47)),
    "default set-up, orchestrator alone": (deployments.default, faults.bad_day(8)),
    "default set-up, executors too": (deployments.default, faults.bad_day(4, kills_executors=True)),
}


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", TRIALS)
async def test_many_runs_through_many_faults(shell, counters, random, name):
    deploy, plan = TRIALS[name]
    trial = await run_trial(shell, deploy, counters, random, flows.honest(counters), plan)
    print(f"\n{name}\n\n{report(trial)}\n")
    assert violations(trial) == []
    assert sum(bool(attempts) for _, attempts in struck(trial)) > len(trial.faults) / 2
