"""An attempt is on disk, but its request never reached the executor."""

import asyncio

from tests.recovery.puppet import step
from tests.recovery.runs import ending, server_with, start, step_of


async def strand(server, puppet, monkeypatch, work):
    """Starts a run, and takes the network down just as its attempt is about to be sent."""
    call, stranded = server._pool.call, asyncio.Event()

    def call_too_late(*arguments):
        puppet.link.go_down()
        stranded.set()
        return call(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(server._pool, "call", call_too_late)
        run_id = await start(server.client, work)
        await stranded.wait()
    return run_id


async def test_recovery_sends_it(tmp_path, puppet, monkeypatch):
    async with server_with(tmp_path, puppet) as server:
        run_id = await strand(server, puppet, monkeypatch, step("charge", quick=True))
    puppet.link.up = True
    async with server_with(tmp_path, puppet) as server:
        assert (await server.client.wait(run_id)).status == "success"
        assert puppet.began == ["charge"]


async def test_recovery_does_not_start_it_once_cancelled(tmp_path, puppet, monkeypatch):
    async with server_with(tmp_path, puppet) as server:
        run_id = await strand(server, puppet, monkeypatch, step("charge", quick=True))
        await server.client.cancel(run_id)
    puppet.link.up = True
    async with server_with(tmp_path, puppet) as server:
        run = await ending(server.client, run_id)
        assert (run.status, run.undecided, puppet.began) == ("cancelled", 0, [])


async def test_recovery_does_not_start_it_once_expired(tmp_path, puppet, monkeypatch):
    async with server_with(tmp_path, puppet) as server:
        work = step("charge", quick=True, total_timeout=1)
        run_id = await strand(server, puppet, monkeypatch, work)
    await asyncio.sleep(1)
    puppet.link.up = True
    async with server_with(tmp_path, puppet) as server:
        run = await ending(server.client, run_id)
        assert (run.error.code, run.undecided, puppet.began) == ("total_timeout", 0, [])


async def test_a_new_connection_does_not_start_it_once_expired(tmp_path, puppet, monkeypatch):
    async with server_with(tmp_path, puppet) as server:
        run_id = await strand(server, puppet, monkeypatch, step("charge", quick=True, timeout=1))
        await asyncio.sleep(1)
        puppet.link.up = True
        assert (await ending(server.client, run_id)).status == "failed"
        (attempt,) = (await step_of(server.client, run_id, "charge")).attempts
        assert (attempt.error.code, attempt.effect, puppet.began) == ("timeout", "none", [])
