import pytest

from surefoot import transport
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot.v1.orchestrator_pb2_grpc import OrchestratorStub
from tests.service.rig import APPROVAL, ECHO, listed, loop, service, step
from tests.services.orchestrator import publish


def last_statuses(updates):
    return {each.path: each.status for update in updates for each in update.steps}


async def until_needed(client, run_id):
    updates = []
    async for update in client.watch(run_id, logs=True):
        updates.append(update)
        if update.run and update.run.needs_person:
            return updates
    raise AssertionError("the run ended")


@pytest.mark.both_stores
async def test_a_cursor_gives_all_that_came_after_it_even_across_a_restart(tmp_path, worker):
    before, after = (step(id, log=[["info", f"said {id}"]]) for id in ("before", "after"))
    async with service(tmp_path, worker) as server:
        await publish(server.client, "asks", before, APPROVAL, after)
        run = await server.client.start("asks")
        first = await until_needed(server.client, run.id)
    async with service(tmp_path, worker) as server:
        await server.client.approve(run.id, "ask")
        rest = await listed(server.client.watch(run.id, cursor=first[-1].cursor, logs=True))
        log = await listed(server.client.logs(run.id))
    assert last_statuses(first) == {"before": "success", "ask": "waiting"}
    assert last_statuses(rest) == {"ask": "success", "after": "success"}
    assert rest[-1].run.status == "success"
    assert [entry for update in first + rest for entry in update.logs] == log
    assert {"said before", "said after"} <= {entry.text for entry in log}


async def test_every_cursor_of_a_long_run_goes_on_exactly(client):
    await publish(client, "long", loop(700, {"id": "a", "transform": 1}))
    run = await client.run("long")
    updates = await listed(client.watch(run.id))
    assert len(updates) > 2
    assert len(last_statuses(updates)) == 701
    assert [update.run is None for update in updates] == [True] * (len(updates) - 1) + [False]
    for seen, update in enumerate(updates[:-1], 1):
        assert await listed(client.watch(run.id, cursor=update.cursor)) == updates[seen:]


async def test_get_run_gives_the_cursor_to_go_on_from(server, client):
    await publish(client, "asks", ECHO, APPROVAL)
    run = await client.run("asks")
    cursor = (await server.call("GetRun", run_id=run.id)).cursor
    await client.approve(run.id, "ask")
    assert last_statuses(await listed(client.watch(run.id, cursor=cursor))) == {"ask": "success"}


async def test_a_subflow_is_watched_within_its_caller_or_alone(client):
    await publish(client, "child", ECHO, APPROVAL)
    await publish(client, "parent", {"id": "sub", "flow": "child"}, APPROVAL | {"id": "sub2"})
    run = await client.start("parent")
    whole = last_statuses(await until_needed(client, run.id))
    assert (whole["sub/echo"], whole["sub/ask"]) == ("success", "waiting")

    (child,) = await listed(client.runs(flow="child"))
    watch = client.watch(child.id)
    updates = [await anext(watch)]
    await client.approve(child.id, "ask")
    updates += await listed(watch)  # It ends with the child, while the parent goes on.
    assert last_statuses(updates) == {"echo": "success", "ask": "success"}
    assert (updates[-1].run.status, updates[-1].run.parent_run_id) == ("success", run.id)
    assert (await client.wait(run.id)).status == "waiting"


async def test_a_watcher_that_does_not_read_holds_up_nothing_and_misses_nothing(server, client):
    # The run's steps are hundreds of times what this channel lets the server send unread.
    small_window = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 2**14)]
    body = {"id": "a", "transform": "${{ 'x'.repeat(50_000) }}"}
    await publish(client, "wordy", APPROVAL, loop(150, body), output=1)
    run = await client.run("wordy")
    async with transport.open_channel(server.address, None, False, small_window) as channel:
        request = pb.WatchRunRequest(run_id=run.id)
        watch = OrchestratorStub(channel).WatchRun(request, metadata=transport.bearer(server.token))
        unread = aiter(watch)
        updates = [await anext(unread)]
        await client.approve(run.id, "ask")
        assert (await client.wait(run.id)).status == "success"
        updates += await listed(unread)
    assert list(last_statuses(updates).values()) == ["success"] * 152
