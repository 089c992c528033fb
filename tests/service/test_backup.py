import sqlite3
from contextlib import closing

from tests.service.rig import APPROVAL, ECHO, listed, loop, service, step
from tests.services.orchestrator import publish
from tests.services.polling import eventually


async def copy(server, folder):
    folder.mkdir()
    await server.client.backup(folder / "surefoot.db")
    return folder


async def test_a_server_on_a_backup_holds_unfinished_runs_for_a_person(tmp_path, worker):
    async with service(tmp_path / "live", worker) as server:
        client = server.client
        await publish(client, "done", ECHO)
        await publish(client, "pays", step("pay", gate="go"), step("tell"))
        await publish(client, "asks", APPROVAL, step("after"))
        done, asks = await client.run("done", {"a": 1}), await client.run("asks")
        pays, unwanted = await client.start("pays"), await client.start("pays")
        await eventually(lambda: len(worker.attempts) == 2)
        restored = await copy(server, tmp_path / "restored")
        worker.gates["go"].set()  # The original goes further, undisturbed.
        assert {(await client.wait(run.id)).status for run in (pays, unwanted)} == {"success"}
        assert not list((tmp_path / "live").glob("backup*"))
    worker.attempts.clear()

    for _ in range(2):  # The hold outlasts a restart.
        async with service(restored, worker) as server:
            assert await server.client.get_run(done.id) == done
            for run in (asks, pays, unwanted):
                held = await server.client.wait(run.id)
                assert (held.status, held.waits[0].reason) == ("queued", "backup")

    async with service(restored, worker) as server:
        client = server.client
        await client.approve(asks.id, "ask")  # That is no release.
        assert (await client.wait(asks.id)).waits[0].reason == "backup"
        await client.cancel(unwanted.id)
        assert (await client.wait(unwanted.id)).status == "cancelled"
        await client.resume(pays.id)  # The payment was in flight, and is not sent again.
        assert (await client.wait(pays.id)).status == "outcome_unknown"
        assert worker.attempts == []
        await client.resume(asks.id)
        assert (await client.wait(asks.id)).status == "success"


async def test_a_watcher_that_had_seen_more_than_the_backup_starts_again(tmp_path, worker):
    async with service(tmp_path / "live", worker) as server:
        await publish(server.client, "asks", APPROVAL, loop(20, ECHO))
        run = await server.client.run("asks")
        restored = await copy(server, tmp_path / "restored")
    async with service(tmp_path / "live", worker) as server:  # A restart makes cursors leap.
        await server.client.approve(run.id, "ask")
        cursor = (await listed(server.client.watch(run.id)))[-1].cursor

    async with service(restored, worker) as server:
        await server.client.cancel(run.id)
        updates = await listed(server.client.watch(run.id, cursor=cursor))
    assert [each.status for update in updates for each in update.steps][-1:] == ["cancelled"]


async def test_a_server_on_a_backup_holds_a_missed_schedule(tmp_path, worker):
    async with service(tmp_path / "live", worker) as server:
        await publish(server.client, "yearly", step("a"), triggers=[{"schedule": "0 0 29 2 *"}])
        restored = await copy(server, tmp_path / "restored")
    with closing(sqlite3.connect(restored / "surefoot.db")) as database, database:  # It is old.
        database.execute("UPDATE schedules SET done_until = 1e9")

    async with service(restored, worker) as server:
        (run,) = await eventually(lambda: listed(server.client.runs()))
        assert (run.started_by, run.needs_person, run.waits[0].reason) == (
            "schedule",
            True,
            "backup",
        )
        assert worker.attempts == []
        await server.client.resume(run.id)
        assert (await server.client.wait(run.id)).status == "success"
