"""A few seconds of chaos in a cluster. `make chaos` runs full.py."""

from functools import partial

import pytest

from tests.chaos import deployments, faults, flows
from tests.chaos.trial import run_trial
from tests.chaos.verdict import report, violations

COMMITS_WITHOUT_A_LEASE = """
from surefoot_server.store.postgres import PostgresDatabase

def unchecked(self, work, is_small, epoch, transact=PostgresDatabase.transact):
    return transact(self, work)

PostgresDatabase.transact = unchecked
"""


async def test_no_fault_of_a_node_or_of_the_database_needs_a_person(shell, counters, random):
    honest, plan = flows.honest(counters), faults.of_a_cluster(rounds=1)
    trial = await run_trial(shell, deployments.cluster, counters, random, honest, plan)
    assert violations(trial) == [], report(trial)


@pytest.mark.control
async def test_a_node_that_commits_without_its_lease_is_caught(shell, counters, random):
    def plan(random, deployment):
        return [faults.Fault("SIGSTOP", deployment.servers[0], faults.PAST_A_NODES_LEASE)]

    deploy = partial(deployments.cluster, nodes=2, prelude=COMMITS_WITHOUT_A_LEASE)
    posts = flows.posts(counters)
    trial = await run_trial(shell, deploy, counters, random, posts, plan, runs_per_fault=40)
    assert any(one.startswith("twice: ") for one in violations(trial)), report(trial)
