"""Events, limits and undos hold across nodes, and while nodes go."""

import asyncio
from collections import Counter

from tests.cluster.conftest import balanced
from tests.service.rig import step
from tests.services.orchestrator import publish
from tests.services.polling import eventually


async def start_on_each(all_nodes, times):
    return [(await node.client.start("it")).id for node in all_nodes for _ in range(times)]


async def test_each_event_is_taken_once(nodes):
    all_nodes = await nodes.start(3)
    client = all_nodes[0].client
    await publish(client, "it", {"id": "parcel", "wait_for": {"event": "delivered"}})
    sending = asyncio.gather(
        *(
            node.client.send_event("delivered", data=n, request_id=str(n))
            for n in range(12)
            for node in all_nodes
        )
    )
    runs = await start_on_each(all_nodes, 4)
    await sending
    assert sorted([(await client.wait(run)).output for run in runs]) == list(range(12))


async def test_a_limit_is_not_passed_when_its_holders_move(nodes, worker):
    staying, *leaving = await nodes.start(3)
    limited = step("a", gate="go") | {"concurrency": {"key": "api", "limit": 2}}
    await publish(staying.client, "it", limited)
    runs = await start_on_each([staying, *leaving], 4)

    async def ten_wait():
        statuses = [(await staying.client.get_run(run)).status for run in runs]
        return statuses.count("waiting") == 10 and len(worker.attempts) == 2

    await eventually(ten_wait)
    for node in leaving:
        await node.stop()
    await balanced(staying, 1)
    await eventually(ten_wait)
    worker.gates["go"].set()
    assert {(await staying.client.wait(run)).status for run in runs} == {"success"}
    assert len(worker.attempts) == 12


async def test_an_undo_in_flight_runs_once_when_its_node_is_cut_off(nodes, worker):
    staying, lost = await nodes.start(2)
    charge = step("charge") | {"undo": [step("refund", gate="go")]}
    await publish(staying.client, "it", charge, step("ship", fail="none"))
    runs = await start_on_each([staying, lost], 4)

    async def all_are_refunding():
        return sum("refund" in attempt.path for attempt in worker.attempts) == len(runs)

    await eventually(all_are_refunding)
    lost.link.go_down()
    await balanced(staying, 1)
    worker.gates["go"].set()
    assert {(await staying.client.wait(run)).error.code for run in runs} == {"told_to"}
    assert Counter(attempt.run_id for attempt in worker.attempts) == dict.fromkeys(runs, 3)
