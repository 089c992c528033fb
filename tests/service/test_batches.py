"""One command for every run that matches."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from surefoot import Conflict, InvalidRequest
from surefoot_server.store import retention
from tests.service.rig import APPROVAL, ECHO, listed, service, step
from tests.services.orchestrator import publish


async def test_a_batch_resumes_on_fixed_code_and_reports_what_it_refused(server, client, worker):
    await publish(client, "it", step("charge"), step("ship", fail="none"))
    runs = await asyncio.gather(*(client.run("it") for _ in range(45)))
    await publish(client, "it", step("charge"), step("ship"))
    await client.wait((await client.replay(runs[0].id)).id)
    command = client.calls.resume("", version="latest")
    wanted = client.calls.runs(flow="it", error="told_to")
    assert (await client.start_batch(command, wanted, dry_run=True)).matched == 45
    with pytest.raises(Conflict, match="45 runs match now"):
        await client.start_batch(command, wanted, max_runs=44)
    with pytest.raises(InvalidRequest, match="every run"):
        await client.start_batch(command, client.calls.runs())

    first, again = [await client.start_batch(command, wanted, request_id="one") for _ in range(2)]
    batch = await client.get_batch(first.id, wait=True)
    assert (again.id, batch.matched, batch.done, batch.refused) == (first.id, 45, 44, 1)
    (refused,) = await listed(client.batch_runs(batch.id, refused_only=True))
    assert (refused.run_id, refused.problem.code) == (runs[0].id, "already_replayed")
    assert {(await client.wait(run.id)).status for run in runs[1:]} == {"success"}
    assert len(worker.attempts) == 45 * 3 + 1
    entry = await anext(client.audit(run_id=runs[1].id))
    assert (entry.action, entry.details) == (
        "resume",
        {"batch": batch.id, "version": 2, "previous": {"version": 1}},
    )

    await retention.remove_old_requests(server._store, 2**40)
    assert await server._store.batches.read(batch.id) is None


async def test_a_slow_batch_can_be_stopped(client):
    await publish(client, "it", APPROVAL)
    runs = [await client.run("it") for _ in range(3)]
    batch = await client.start_batch(
        client.calls.cancel(""), client.calls.runs(flow="it"), rate=0.01
    )
    await anext(
        update async for update in client.watch(runs[0].id) if update.run and update.run.ended
    )
    await client.stop_batch(batch.id)
    assert (await client.get_batch(batch.id, wait=True)).done == 1
    assert [run.status async for run in client.runs()] == ["waiting", "waiting", "cancelled"]


@pytest.mark.both_stores
async def test_a_batch_outlives_its_server_and_gives_each_run_one_command(tmp_path, store):
    async with service(tmp_path) as server:
        client = server.client
        await publish(client, "it", ECHO)
        runs = await asyncio.gather(*(client.run("it") for _ in range(30)))
        replay = client.calls.replay("", again=True)
        batch = await client.start_batch(replay, client.calls.runs(flow="it"), rate=20)
    async with service(tmp_path) as server, AsyncExitStack() as others:
        if store == "postgres":
            await others.enter_async_context(service(tmp_path))
        while (await server.client.get_batch(batch.id)).remaining:
            await asyncio.sleep(0.05)
        replayed = Counter([run.replay_of async for run in server.client.runs() if run.replay_of])
    assert replayed == {run.id: 1 for run in runs}
