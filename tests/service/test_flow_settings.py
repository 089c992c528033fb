"""The circuit breaker and the log level, through the API."""

import pytest

from tests.service.rig import listed, service, step
from tests.services.orchestrator import publish

FLAKY = step("a", fail="${{ inputs.fail }}", gate="${{ inputs.gate }}")
FAILS, WORKS = {"fail": "none", "gate": "open"}, {"fail": "", "gate": "open"}


async def test_after_the_cooldown_one_success_releases_the_rest(client, worker):
    worker.gates["open"].set()
    await publish(client, "it", FLAKY, circuit_breaker={"failures": 2, "cooldown": "1s"})
    for inputs in (FAILS, WORKS, FAILS):
        await client.run("it", inputs)
    assert (await client.get_flow("it")).breaker_open_until is None  # Not two in a row.
    opened = await client.run("it", FAILS)

    probe = await client.start("it", WORKS | {"gate": "probe"})
    rest = [await client.start("it", WORKS) for _ in range(2)]
    assert {(run.status, run.waits[0].reason) for run in rest} == {("queued", "circuit_breaker")}
    worker.gates["probe"].set()
    probe = await client.wait(probe.id)
    (tried,) = await listed(client.steps(probe.id))
    assert (tried.started_at - opened.ended_at).total_seconds() >= 0.999
    for run in rest:
        assert (await client.wait(run.id)).status == "success"
        assert (await listed(client.steps(run.id)))[0].started_at >= probe.ended_at
    assert (await client.get_flow("it")).breaker_open_until is None


@pytest.mark.both_stores
async def test_an_open_breaker_outlasts_a_restart_but_not_its_setting(tmp_path, worker):
    worker.gates["open"].set()
    async with service(tmp_path, worker) as server:
        await publish(server.client, "it", FLAKY, circuit_breaker={"failures": 1, "cooldown": "1h"})
        await server.client.run("it", FAILS)
        held = [await server.client.start("it", WORKS) for _ in range(2)]
    async with service(tmp_path, worker) as server:
        held.append(await server.client.start("it", WORKS))
        assert [(await server.client.get_run(run.id)).status for run in held] == ["queued"] * 3
        assert (await server.client.get_flow("it")).breaker_open_until == held[0].waits[0].until
        await publish(server.client, "it", FLAKY)
        assert [(await server.client.wait(run.id)).status for run in held] == ["success"] * 3


LEVELS = ["debug", "info", "warning", "error"]


@pytest.mark.parametrize("level", [None, *LEVELS])
async def test_the_log_keeps_its_level_and_those_above(client, level):
    setting = {"log_level": level} if level else {}
    await publish(client, "it", step("a", log=[[each, each] for each in LEVELS]), **setting)
    log = await listed(client.logs((await client.run("it")).id))
    kept = LEVELS[LEVELS.index(level or "info") :]
    assert [entry.text for entry in log if entry.attempt] == kept
    assert {entry.level for entry in log} == set(kept)
