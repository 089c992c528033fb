"""The lives of the executors that an orchestrator starts itself."""

import asyncio
import signal

from tests.cli.shell import finish, read_until
from tests.recovery.processes import server_process
from tests.recovery.runs import ending, logged, start, step_of
from tests.services.orchestrator import publish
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


def local_executor(shell):
    (found,) = [one for one in shell.leftovers() if "--supervised" in one.cmdline()]
    return found


def held_post(site):
    answered = asyncio.Event()

    async def slowly(request):
        await answered.wait()
        return await answer("ok")(request)

    return {"id": "post", "http": {"method": "POST", "url": site.route("/slow", slowly)}}, answered


async def test_they_start_when_needed_restart_and_end_with_a_planned_stop(shell):
    async with server_process(shell) as server:
        client = server.client
        assert [one async for one in client.executors()] == []
        run_id = await start(client, locking_step(shell.folder))
        await logged(client, run_id, "holding the lock")
        local_executor(shell).kill()
        assert (await ending(client, run_id)).output == "alone"
        assert [one.address async for one in client.executors()] == ["local:script"]
        server.process.terminate()
        assert await server.exited() == 0
        assert not list((shell.folder / ".surefoot/executors").iterdir())
        await eventually(lambda: not shell.leftovers())


async def test_the_next_server_collects_from_them_and_sends_them_nothing_new(shell, site):
    post, answered = held_post(site)
    async with server_process(shell) as server:
        client = server.client
        await publish(client, "post", post)
        runs = [(await client.start("post")).id for _ in range(64)]
        await eventually(lambda: len(site.requests) == 64)
        await server.kill()
        answered.set()

        # A short command finds them alive, and leaves them so.
        assert await asyncio.to_thread(shell.json, "runs", "--to-reconcile") == []
        await server.start(SUREFOOT_DENY="127.0.0.0/8")
        assert {(await client.wait(run_id)).status for run_id in runs} == {"success"}
        assert (await client.run("post")).status == "failed"
        assert len(site.requests) == 64


async def test_a_command_collects_from_those_of_a_killed_command(shell):
    running = shell.spawn("run", shell.flow("gated", shell.gated_step()))
    await asyncio.to_thread(read_until, running.stdout, "at the gate")
    running.kill()
    await asyncio.to_thread(finish, running, -signal.SIGKILL)  # They keep none of its pipes open.
    await asyncio.to_thread(shell.open_gate)
    (run,) = await asyncio.to_thread(shell.json, "runs")
    assert (await asyncio.to_thread(shell.json, "watch", run["id"]))["output"] == "through"


async def test_they_stay_while_they_are_needed_and_no_longer(shell):
    async with server_process(shell, "--lease=4") as server:
        client = server.client
        collected = await start(client, shell.gated_step("a"), name="collected")
        await logged(client, collected, "at the gate")
        orphan = local_executor(shell)
        await server.crash()
        await asyncio.sleep(5)  # Past the lease, which the new server now renews.
        await asyncio.to_thread(shell.open_gate, "a")
        assert (await ending(client, collected)).output == "through"

        lost = await start(client, shell.gated_step("b"), name="lost")
        await logged(client, lost, "at the gate")
        await eventually(lambda: orphan not in shell.leftovers())
        await server.kill()

        async def is_listed():  # These commands must not keep it alive.
            return await asyncio.to_thread(shell.json, "runs", "--to-reconcile")

        await eventually(is_listed)
        await eventually(lambda: not shell.leftovers())
        await server.start()
        assert (await step_of(client, lost, "b")).attempts[0].error.code == "executor_lost"


async def test_no_rerun_overlaps_an_attempt_on_one_that_was_left_behind(shell):
    async with server_process(shell) as server:
        run_id = await start(server.client, locking_step(shell.folder))
        await logged(server.client, run_id, "holding the lock")
        orphan = local_executor(shell)
        orphan.suspend()
        await server.crash()
        await asyncio.sleep(0.5)
        assert len((await step_of(server.client, run_id, "hold")).attempts) == 1
        orphan.kill()
        assert (await ending(server.client, run_id)).output == "alone"
