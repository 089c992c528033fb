"""A few seconds of chaos. `make chaos` runs full.py."""

from functools import partial

import pytest

from tests.chaos import deployments, faults, flows
from tests.chaos.trial import run_trial
from tests.chaos.verdict import report, struck, violations

# Makes the store refuse requests as before, but write them all the same once it can.
KEEPS_WHAT_IT_REFUSES = """
from surefoot_server.store.writer import Writer

def refuse_but_keep(self, failure, refuse=Writer._note_failure):
    waiting = self._requests[:]
    refuse(self, failure)
    self._requests[:] = waiting

Writer._note_failure = refuse_but_keep
"""


# Makes the store admit everyone, keep the events that were taken, and find no undo.
BREAKS_EACH_PROMISE = """
from surefoot_server.engine.state import Standing
from surefoot_server.store import events, permits, rates, undos

async def admit(*arguments, **named):
    return Standing("granted")

async def find_none(*arguments):
    return []

permits.join = rates.join = admit
events.take = events.release
undos.latest = find_none
"""


async def test_nothing_is_lost_and_nothing_happens_twice(shell, counters, random):
    plan = faults.mixed(rounds=1, longest=1)
    honest = flows.honest(counters)
    trial = await run_trial(shell, deployments.separate, counters, random, honest, plan)
    assert violations(trial) == [], report(trial)
    assert any(attempts for _, attempts in struck(trial)), report(trial)


async def test_a_bad_day_for_the_default_set_up_needs_no_person(shell, counters, random):
    honest, plan = flows.honest(counters), faults.bad_day(rounds=1)
    trial = await run_trial(shell, deployments.default, counters, random, honest, plan)
    assert violations(trial) == [], report(trial)
    assert any(attempts for _, attempts in struck(trial)), report(trial)


@pytest.mark.control
async def test_a_step_wrongly_declared_idempotent_is_caught(shell, counters, random):
    def plan(random, deployment):
        return [faults.Fault("SIGKILL", deployment.executors[0], 0)]

    deploy, careless = partial(deployments.separate, executors=1), flows.wrongly_declared(counters)
    found = violations(await run_trial(shell, deploy, counters, random, careless, plan))
    assert found and all("took effect 2 times" in one for one in found), found


@pytest.mark.control
async def test_a_refused_webhook_that_runs_is_caught(shell, counters, random):
    def plan(random, deployment):
        (server,) = deployment.servers
        return [faults.Fault("locked database", server, 2.5), faults.Fault("SIGKILL", server, 0)]

    deploy = partial(deployments.default, prelude=KEEPS_WHAT_IT_REFUSES)
    posts = flows.posts(counters)
    trial = await run_trial(shell, deploy, counters, random, posts, plan, webhook_share=1)
    found = violations(trial)
    assert any(one.startswith("refused: ") for one in found), report(trial)
    assert any(one.startswith("twice: ") for one in found), report(trial)


@pytest.mark.control
async def test_a_store_that_ignores_undos_events_and_limits_is_caught(shell, counters, random):
    def plan(random, deployment):
        return [faults.Fault("SIGSTOP", deployment.servers[0], 0)] * 4

    deploy = partial(deployments.default, prelude=BREAKS_EACH_PROMISE)
    trial = await run_trial(shell, deploy, counters, random, flows.coordinated(counters), plan)
    found = {one.partition(":")[0] for one in violations(trial)}
    assert found >= {"undo", "event", "run limit", "attempt limit", "rate limit"}, report(trial)
