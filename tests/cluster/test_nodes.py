"""Several orchestrators on one PostgreSQL are one Surefoot."""

import asyncio
from collections import Counter

import pytest

from surefoot import AsyncClient, Client
from surefoot_server.engine.ports import NotOwned
from surefoot_server.engine.state import LogEntry
from tests.cluster.conftest import TOKEN, balanced
from tests.service.rig import APPROVAL, listed, step
from tests.services.orchestrator import publish
from tests.services.polling import eventually


def attempts_by_step(worker):
    return Counter((attempt.run_id, attempt.path) for attempt in worker.attempts)


async def start_gated(node, worker, count=12):
    """Runs whose first attempt is in flight."""
    await publish(node.client, "it", step("charge", gate="go"), step("ship"))
    runs = [(await node.client.start("it")).id for _ in range(count)]

    async def all_began():
        return len(worker.attempts) == count

    await eventually(all_began)
    return runs


async def assert_each_ends_once(client, worker, runs):
    worker.gates["go"].set()
    assert {(await client.wait(run)).status for run in runs} == {"success"}
    assert attempts_by_step(worker) == {
        (run, path): 1 for run in runs for path in ("charge", "ship")
    }


async def test_any_node_answers_any_call(nodes, worker):
    first, second, third = await nodes.start(3)
    await publish(first.client, "it", APPROVAL, step("a", output=7))
    for _ in range(8):
        run = await second.client.run("it")
        watching = asyncio.create_task(listed(first.client.watch(run.id)))
        await third.client.approve(run.id, "ask")
        assert (await watching)[-1].run.output == 7


async def test_a_request_id_and_a_cache_key_hold_across_nodes(nodes, worker):
    all_nodes = await nodes.start(3)
    await publish(all_nodes[0].client, "it", step("a", "read", gate="go") | {"cache": "1h"})
    starts = [node.client.start("it", request_id=str(n)) for n in range(10) for node in all_nodes]
    runs = {run.id for run in await asyncio.gather(*starts)}
    assert len(runs) == 10
    worker.gates["go"].set()
    assert {(await all_nodes[0].client.wait(run)).status for run in runs} == {"success"}
    assert len(worker.attempts) == 1


async def test_a_schedule_fires_once_for_each_time(nodes):
    first, _ = await nodes.start(2)
    triggers = [
        {
            "schedule": "* * * * * *",
            "overlap": "allow",
            "inputs": {"at": "${{ run.scheduled_for }}"},
        }
    ]
    await publish(first.client, "it", {"id": "a", "transform": 1}, triggers=triggers)

    async def three():
        runs = await listed(first.client.runs())
        return len(runs) >= 3 and runs

    times = [(await first.client.get_run(run.id)).inputs["at"] for run in await eventually(three)]
    assert len(set(times)) == len(times)


async def test_attempts_in_flight_move_when_nodes_come_and_go(nodes, worker):
    (first,) = await nodes.start(1)
    runs = await start_gated(first, worker)
    second = await nodes.add()
    await balanced(second, 2)
    await first.stop()  # It does not wait for the attempts.
    await balanced(second, 1)
    await assert_each_ends_once(second.client, worker, runs)


async def test_a_node_that_is_cut_off_loses_its_runs_and_joins_again(nodes, worker):
    first, second = await nodes.start(2)
    runs = await start_gated(first, worker, 20)
    first.link.go_down()
    await balanced(second, 1)
    async with AsyncClient([first.address, second.address], TOKEN) as client:
        await assert_each_ends_once(client, worker, runs)
    first.link.up = True
    await balanced(second, 2)
    assert len(worker.attempts) == 2 * len(runs)


async def test_a_node_whose_lease_has_ended_cannot_write(nodes, postgres):
    (node,) = await nodes.start(1)
    await publish(node.client, "it", APPROVAL)
    run = await node.client.run("it")
    async with node._store.open(run.id) as state:
        postgres.run("DELETE FROM surefoot.nodes")
        state.save_log(LogEntry("", 1, "info", "too late"))
        with pytest.raises(NotOwned):
            await state.commit()
    await node.client.approve(run.id, "ask")
    assert (await node.client.wait(run.id)).status == "success"
    assert "too late" not in [line.text for line in await listed(node.client.logs(run.id))]


@pytest.mark.parametrize("nth", range(1, 8))
async def test_a_commit_whose_answer_is_lost_is_looked_up(nodes, worker, nth):
    (node,) = await nodes.start(1)
    await publish(node.client, "it", step("charge", log=[["info", "paid"]]), step("ship"))
    commits = 0

    def cuts(data):
        nonlocal commits
        commits += b"INSERT" in data and b"COMMIT" in data
        return b"COMMIT" in data and commits == nth and not node.link.cuts

    node.link.cuts_answer = cuts
    runs = [(await node.call("StartRun", flow="it", wait=True)).run.id for _ in range(3)]
    assert node.link.cuts == 1
    assert [run.id async for run in node.client.runs()] == runs[::-1]
    await assert_each_ends_once(node.client, worker, runs)


async def test_while_the_database_is_away_nothing_is_accepted_and_no_run_fails(nodes, worker):
    (node,) = await nodes.start(1)
    runs = await start_gated(node, worker, 3)
    node.link.go_down()
    worker.gates["go"].set()
    with pytest.raises(Exception, match="database_unavailable"):
        await node.call("StartRun", flow="it")
    assert len(worker.attempts) == 3
    node.link.up = True
    await assert_each_ends_once(node.client, worker, runs)
    assert len(await listed(node.client.runs())) == 3


async def test_a_blocking_client_goes_on_to_the_next_address(nodes):
    first, second = await nodes.start(2)
    await first.stop()
    with Client(f"{first.address}, {second.address}", TOKEN) as client:
        assert len(await asyncio.to_thread(client.nodes)) == 1
