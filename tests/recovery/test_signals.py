"""Planned stops, and the lives of executors' processes."""

import asyncio
import signal
from contextlib import suppress

import psutil

from tests.recovery.processes import executor_process, server_process
from tests.recovery.puppet import step
from tests.recovery.runs import (
    ending,
    executors_are,
    logged,
    server_with,
    start,
    step_of,
)
from tests.services.orchestrator import orchestrator
from tests.services.polling import eventually
from tests.services.web import answer

# Holds a lock for as long as it lives. The first time, it never returns.
LOCKING_SCRIPT = """\
import fcntl, os, signal

def main(path):
    lock = open(path, "a")
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    if lock.tell() == 0:
        print("held", file=lock, flush=True)
        print("holding the lock")
        signal.pause()
    return "alone"
"""


def locking_step(folder):
    inputs = {"path": str(folder / "held")}
    return {"id": "hold", "script": LOCKING_SCRIPT, "with": inputs, "idempotent": True}


def local_executor(shell, kind):
    (found,) = [one for one in shell.leftovers() if {"--supervised", kind} <= set(one.cmdline())]
    return found


async def all_gone(processes):
    async def ask():
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                if process.status() != psutil.STATUS_ZOMBIE:
                    return False
        return True

    await eventually(ask)


async def test_sigterm_lets_attempts_finish_and_starts_no_more(shell, puppet):
    async with server_process(shell, executors=[puppet]) as server:
        run_id = await start(server.client, step("charge"), step("ship", quick=True))
        job = await puppet.next_job()
        server.process.terminate()

        async def draining():
            return "shutting down" in server.log.read_text()

        await eventually(draining)
        await job.finish("paid")
        assert (await server.exited(), puppet.began) == (0, ["charge"])

        await puppet.die()  # The outcome is on the orchestrator's disk by now.
        await puppet.start()
        await server.start()
        assert (await server.client.wait(run_id)).status == "success"
        assert puppet.began == ["charge", "ship"]


async def test_sigterm_for_an_executor_leaves_no_unknown_outcome(shell, site):
    answered = asyncio.Event()

    async def slowly(request):
        await answered.wait()
        return await answer("ok")(request)

    post = {"id": "post", "http": {"method": "POST", "url": site.route("/slow", slowly)}}
    async with (
        executor_process(shell, "http") as executor,
        server_with(shell.folder / "data", executor, lease=4) as server,
    ):
        client = server.client
        before = await start(client, post)
        await site.asked.wait()
        executor.process.terminate()
        await executors_are(client, "draining")
        during = await start(client, post)
        answered.set()
        assert await executor.exited() == 0
        assert len(site.requests) == 1

        await executor.start()
        for run_id in (before, during):
            assert (await client.wait(run_id)).status == "success"
            assert len((await step_of(client, run_id, "post")).attempts) == 1
        assert len(site.requests) == 2


async def test_local_executors_are_restarted_and_die_with_the_server(shell):
    async with server_process(shell) as server:
        client = server.client
        run_id = await start(client, locking_step(shell.folder))
        await logged(client, run_id, "holding the lock")
        local_executor(shell, "script").kill()
        assert (await ending(client, run_id)).output == "alone"

        (shell.folder / "held").unlink()
        run_id = await start(client, locking_step(shell.folder))
        await logged(client, run_id, "holding the lock")
        family = psutil.Process(server.process.pid).children(recursive=True)
        assert len(family) >= 7  # Five executors, and the two halves of a worker.
        await server.kill()
        await all_gone(family)


async def test_a_new_server_waits_for_the_executors_of_the_last(shell):
    data = shell.folder / ".surefoot"
    async with server_process(shell) as server:
        run_id = await start(server.client, locking_step(shell.folder))
        await logged(server.client, run_id, "holding the lock")
        straggler = local_executor(shell, "script")
        straggler.send_signal(signal.SIGSTOP)
        try:
            await server.kill()
            asyncio.get_running_loop().call_later(2.5, straggler.resume)
            async with orchestrator(data, local_executors=True, solo=True) as next_server:
                assert (await ending(next_server.client, run_id)).output == "alone"
        finally:
            with suppress(psutil.NoSuchProcess):
                straggler.kill()
