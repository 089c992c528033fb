import json

import pytest

from surefoot import AsyncLargeList
from tests.service import rig
from tests.service.rig import APPROVAL, ECHO, listed, loop, step
from tests.services.orchestrator import publish


async def pages(server, method, field, key, **request):
    """The `key` of each item, page by page, two to a page."""
    found, token = [], ""
    while True:
        page = await server.call(method, **{"page_size": 2, **request}, page_token=token)
        found.append([getattr(item, key) for item in getattr(page, field)])
        if not (token := page.next_page_token):
            return found


def in_pairs(items):
    items = list(items)
    return [items[start : start + 2] for start in range(0, len(items), 2)]


async def test_flows_and_versions(server, client):
    for name in "dacb":
        await publish(client, name, ECHO)
    for number in range(4):
        await publish(client, "a", ECHO, description=str(number))
    assert await pages(server, "ListFlows", "flows", "name") == in_pairs("abcd")
    assert await pages(server, "ListFlows", "flows", "version", name="a") == [[5, 4], [3, 2], [1]]


async def test_runs_by_every_filter(server, client):
    flows = {"fine": ECHO, "asks": APPROVAL, "lost": step("a", fail="unknown")}
    for name, only_step in flows.items():
        await publish(client, name, only_step)
    runs = [await client.run(name) for _ in range(3) for name in flows][::-1]
    for request, wanted in [
        ({}, flows),
        ({"flow": "fine"}, ["fine"]),
        ({"status": "waiting"}, ["asks"]),
        ({"flow": "lost", "status": "outcome_unknown"}, ["lost"]),
        ({"to_approve": True}, ["asks"]),
        ({"to_reconcile": True}, ["lost"]),
    ]:
        expected = in_pairs(run.id for run in runs if run.flow in wanted)
        assert await pages(server, "ListRuns", "runs", "id", **request) == expected, request
    assert await listed(client.runs(to_approve=True, to_reconcile=True)) == []


async def test_new_runs_do_not_shift_the_pages(server, client):
    await publish(client, "fine", ECHO)
    oldest, _ = await client.run("fine"), await client.run("fine")
    token = (await server.call("ListRuns", page_size=1)).next_page_token
    await client.run("fine")
    assert [run.id for run in (await server.call("ListRuns", page_token=token)).runs] == [oldest.id]


async def test_steps_iterations_and_logs(server, client):
    body = step("a", log=[["info", "line ${{ index }}"]], fail="${{ index % 2 ? '' : 'none' }}")
    await publish(client, "five", loop(5, body | {"continue_on_error": True}))
    run = {"run_id": (await client.run("five")).id}
    paths = ["each", *(f"a[{index}]" for index in range(5))]
    assert await pages(server, "ListSteps", "steps", "path", **run) == in_pairs(paths)
    some = await pages(server, "ListSteps", "steps", "path", **run, paths=paths[:2:-1])
    assert some == in_pairs(paths[3:])

    each = ("ListIterations", "iterations", "index")
    assert await pages(server, *each, **run, path="each") == in_pairs(range(5))
    assert await pages(server, *each, **run, path="each", failed_only=True) == [[0, 2], [4]]
    assert await pages(server, *each, **run, path="each", from_index=2) == [[2, 3], [4]]

    whole = [entry.text for entry in await listed(client.logs(**run))]
    assert [text for text in whole if text.startswith("line")] == [f"line {n}" for n in range(5)]
    assert await pages(server, "ListLogs", "entries", "text", **run) == in_pairs(whole)


async def test_executors(tmp_path):
    async with (
        rig.worker() as a,
        rig.worker() as b,
        rig.worker() as c,
        rig.service(tmp_path, a, b, c) as server,
    ):
        expected = in_pairs(sorted(it.address for it in (a, b, c)))
        assert await pages(server, "ListExecutors", "executors", "address") == expected


@pytest.mark.parametrize(("asked", "given"), [(0, 100), (2**32 - 1, 1000)])
async def test_page_sizes(server, client, asked, given):
    await publish(client, "many", loop(1001, {"id": "a", "transform": 1}))
    run = await client.run("many")
    assert len((await server.call("ListSteps", run_id=run.id, page_size=asked)).steps) == given


async def test_messages_fit_a_client_with_the_default_limit(server, client):
    big = {"id": "a", "transform": "${{ 'x'.repeat(1_400_000) }}"}
    await publish(client, "big", *(big | {"id": id} for id in "abcde"), output=1)
    run = await client.run("big")
    assert await pages(
        server, "ListSteps", "steps", "path", run_id=run.id, page_size=9
    ) == in_pairs("abcde")
    updates = await listed(server.call("WatchRun", run_id=run.id))
    assert max(update.ByteSize() for update in updates) < 4 * 2**20


async def test_a_large_result_is_read_in_pages(server, client):
    await publish(client, "rows", step("a", "read", rows=9000, text="x" * 1000))
    run = (await server.call("StartRun", flow="rows", wait=True)).run
    (result_id,) = run.large_results
    assert json.loads(run.output_json) == {"rows": {"$large": result_id, "length": 9000}}
    numbers, token = [], ""
    while token or not numbers:
        page = await server.call("ReadResult", result_id=result_id, page_token=token)
        assert page.ByteSize() < 4 * 2**20
        numbers += [row["n"] for row in json.loads(page.items_json)]
        token = page.next_page_token
    assert numbers == list(range(9000))


async def test_a_large_loop_output_is_read_in_pages(client):
    await publish(
        client, "wide", loop(9, {"id": "a", "transform": "${{ `${index}`.repeat(1e6) }}"})
    )
    output = (await client.run("wide")).output
    assert isinstance(output, AsyncLargeList)
    assert await listed(output) == [str(index) * 10**6 for index in range(9)]
