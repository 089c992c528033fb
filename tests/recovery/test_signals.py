"""Planned stops."""

import asyncio

from tests.recovery.processes import executor_process, server_process
from tests.recovery.puppet import step
from tests.recovery.runs import (
    ending,
    executors_are,
    logged,
    server_with,
    start,
    step_of,
    step_reaches,
)
from tests.services.polling import eventually
from tests.services.web import answer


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


async def test_a_restart_need_not_wait_for_a_long_script(shell):
    async with server_process(shell) as server:
        run_id = await start(server.client, shell.gated_step())
        await logged(server.client, run_id, "at the gate")
        old = server.process
        old.terminate()
        await eventually(lambda: "shutting down" in server.log.read_text())
        later = await start(server.client, {"id": "a", "script": "def main(): 1"}, name="later")
        assert (await step_reaches(server.client, later, "a", "queued")).wait.reason == "shutdown"

        await server.start()
        assert old.wait() == 0
        assert (await ending(server.client, later)).status == "success"
        await asyncio.to_thread(shell.open_gate)
        assert (await ending(server.client, run_id)).output == "through"
        assert len((await step_of(server.client, run_id, "gated")).attempts) == 1
