"""SIGKILL and SIGSTOP for the orchestrator, while an executor elsewhere works on."""

import asyncio
import signal

from surefoot_executors.kit import Failure
from tests.recovery.processes import server_process
from tests.recovery.puppet import step
from tests.recovery.runs import ending, logged, start, step_of, step_reaches
from tests.services.orchestrator import publish


async def test_outcomes_are_collected_and_nothing_is_repeated(shell, puppet):
    async with server_process(shell, executors=[puppet]) as server:
        client = server.client
        steps = step("before", quick=True), step("charge"), step("after", quick=True)
        runs, jobs = [], []
        for _ in range(2):
            runs.append(await start(client, *steps))
            jobs.append(await puppet.next_job())
            jobs[-1].attempt.log("one")
            await logged(client, runs[-1], "one")

        await server.kill()
        for job in jobs:
            job.attempt.log("two")
        await jobs[0].finish("paid")  # One ends while nobody is listening, and one afterwards.
        await server.start()
        await logged(client, runs[1], "two")
        await jobs[1].finish("paid")

        for run_id in runs:
            assert (await client.wait(run_id)).status == "success"
            charge = await step_of(client, run_id, "charge")
            assert (charge.output, len(charge.attempts)) == ("paid", 1)
            assert [line.text async for line in client.logs(run_id, "charge")] == ["one", "two"]
        assert sorted(puppet.began) == sorted(["before", "charge", "after"] * 2)


async def test_waits_keep_their_due_times(shell, puppet):
    async with server_process(shell, executors=[puppet]) as server:
        client = server.client
        runs = {}
        for delay in ("1s", "1h"):
            waits = step("a", quick=True, wait_after=delay), step("b", quick=True)
            runs["wait", delay] = await start(client, *waits)
            runs["retry", delay] = await start(client, step("a", retry={"delay": delay}))
            await (await puppet.next_job()).finish(Failure("down", "it is down"))
        due = {}
        for kind in ("wait", "retry"):
            due[kind] = (await step_reaches(client, runs[kind, "1h"], "a", "waiting")).wait.until

        await server.crash()

        assert (await client.wait(runs["wait", "1s"])).status == "success"
        await (await puppet.next_job()).finish()
        assert (await client.wait(runs["retry", "1s"])).status == "success"
        first, second = (await step_of(client, runs["retry", "1s"], "a")).attempts
        assert second.started_at >= first.retry_at
        for kind in ("wait", "retry"):
            waiting = await step_of(client, runs[kind, "1h"], "a")
            assert (waiting.wait.until, len(waiting.attempts)) == (due[kind], 1)


async def test_a_request_sent_again_after_a_crash_gives_the_same_run(shell, puppet):
    async with server_process(shell, executors=[puppet]) as server:
        client = server.client
        await publish(client, "flow", step("a", quick=True))
        accepted = await client.start("flow", request_id="order-7")
        await server.crash()
        again = await client.run("flow", request_id="order-7")
        assert (again.id, again.status, puppet.began) == (accepted.id, "success", ["a"])


async def test_a_cancellation_survives_a_crash_and_reaches_everything(shell, puppet):
    async with server_process(shell, "--grace", "60", executors=[puppet]) as server:
        client = server.client
        await publish(client, "child", step("inner"), step("never", quick=True))
        branches = {
            "attempt": [step("outer")],
            "wait": [{"id": "rest", "transform": 1, "wait_after": "60s"}],
            "approval": [{"id": "ask", "approval": {"message": "Go on?"}}],
            "subflow": [{"id": "call", "flow": "child"}],
        }
        run_id = await start(client, {"id": "all", "parallel": branches}, step("last", quick=True))
        jobs = [await puppet.next_job(), await puppet.next_job()]
        for job in jobs:
            job.attempt.effect = "none"

        puppet.link.go_down()
        assert (await client.cancel(run_id)).cancelling
        await server.kill()
        puppet.link.up = True
        assert not any(job.told_to_stop.is_set() for job in jobs)
        await server.start()

        assert (await ending(client, run_id)).status == "cancelled"
        assert all(job.told_to_stop.is_set() for job in jobs)
        child = (await step_of(client, run_id, "call")).attempts[0].child_run_id
        assert (await client.get_run(child)).status == "cancelled"
        assert all([one.ended async for one in client.steps(run_id)])
        assert sorted(puppet.began) == ["call/inner", "outer"]


async def test_a_frozen_orchestrator_does_not_blame_the_executor(shell, puppet):
    async with server_process(shell, "--grace", "1", executors=[puppet]) as server:
        client = server.client
        charge = step("charge", timeout=1, recovery="fail", stubborn=True)
        run_id = await start(client, charge)
        job = await puppet.next_job()

        server.process.send_signal(signal.SIGSTOP)
        await job.told_to_stop.wait()
        await asyncio.sleep(1.2)  # The grace period passes unseen.
        await job.finish("paid")
        server.process.send_signal(signal.SIGCONT)

        run = await client.wait(run_id)
        assert (run.status, run.output) == ("success", "paid")
