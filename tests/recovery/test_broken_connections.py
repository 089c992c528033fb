"""The network between orchestrator and executor fails, and both go on living."""

import asyncio
import itertools

from surefoot_executors.kit import Rows
from tests.recovery.puppet import puppet_executor, step
from tests.recovery.runs import (
    ending,
    executors_are,
    logged,
    server_with,
    start,
    step_of,
    step_reaches,
)

SHORT = {"lease": 0.5, "grace": 0.5}


async def test_an_outcome_is_collected_after_a_cut(tmp_path, puppet):
    async with server_with(tmp_path, puppet) as server:
        client = server.client
        run_id = await start(client, step("charge"))
        job = await puppet.next_job()
        for text in ("one", "two"):
            job.attempt.log(text)
            await logged(client, run_id, text)
            puppet.link.cut()
        answers = itertools.count()
        puppet.link.cuts_answer = lambda data: b"receipt" in data and next(answers) < 2
        await job.finish("receipt")

        assert (await client.wait(run_id)).output == "receipt"
        assert (puppet.began, puppet.link.cuts) == (["charge"], 4)
        assert [line.text async for line in client.logs(run_id, "charge")] == ["one", "two"]


async def test_a_large_result_is_whole_after_a_cut_among_its_pages(tmp_path, puppet):
    rows = Rows()
    rows.extend(f"row {n} ".ljust(10_000, ".") for n in range(1000))
    async with server_with(tmp_path, puppet) as server:
        run_id = await start(server.client, step("read"))
        puppet.link.cuts_answer = lambda data: b"row 600 " in data and not puppet.link.cuts
        await (await puppet.next_job()).finish({"rows": rows})

        run = await server.client.wait(run_id)
        assert [int(row.split()[1]) async for row in run.output["rows"]] == list(range(1000))
        assert (puppet.began, puppet.link.cuts) == (["read"], 1)


async def test_an_attempt_is_run_elsewhere_only_once_it_has_stopped(tmp_path, puppet):
    async with puppet_executor() as spare, server_with(tmp_path, puppet, spare, **SHORT) as server:
        spare.link.go_down()
        await executors_are(server.client, "up", "down")
        run_id = await start(server.client, step("put", idempotent=True, retry=False))
        first = await puppet.next_job()
        spare.link.up = True
        puppet.link.go_down()

        second = await spare.next_job()
        assert first.ended.is_set()
        await second.finish()
        assert (await server.client.wait(run_id)).status == "success"
        lost, _ = (await step_of(server.client, run_id, "put")).attempts
        assert lost.error.code == "executor_lost"


async def test_an_executor_that_hears_but_is_not_heard_stops_before_it_is_lost(tmp_path, puppet):
    async with puppet_executor() as spare, server_with(tmp_path, puppet, spare, **SHORT) as server:
        spare.link.go_down()
        await executors_are(server.client, "up", "down")
        await start(server.client, step("put", idempotent=True))
        first = await puppet.next_job()
        spare.link.up = True
        instance = next(iter([e async for e in server.client.executors() if e.running])).instance_id
        puppet.link.cuts_answer = lambda data: instance.encode() in data
        puppet.link.cut()

        await spare.next_job()
        assert first.ended.is_set()


async def test_an_executor_whose_heartbeats_go_unanswered_is_not_lost(tmp_path, puppet):
    """Each of them renews its lease, so its attempt goes on."""
    async with server_with(tmp_path, puppet, **SHORT) as server:
        run_id = await start(server.client, step("charge", recovery="fail"))
        job = await puppet.next_job()
        instance = (await anext(server.client.executors())).instance_id.encode()
        enough = asyncio.Event()

        def cuts_heartbeats(data):
            if puppet.link.cuts > 15:
                enough.set()
            return instance in data and b"work" not in data and not enough.is_set()

        puppet.link.cuts_answer = cuts_heartbeats
        await enough.wait()
        assert (await step_of(server.client, run_id, "charge")).status == "running"
        await job.finish("paid")
        assert (await server.client.wait(run_id)).status == "success"


async def test_a_late_result_settles_a_suspended_step(tmp_path, puppet):
    async with server_with(tmp_path, puppet, **SHORT) as server:
        client = server.client
        run_id = await start(client, step("charge"), step("ship", quick=True))
        job = await puppet.next_job()
        puppet.link.go_down()
        await job.finish("paid")
        assert (await client.wait(run_id)).status == "outcome_unknown"
        assert [run.id async for run in client.runs(to_reconcile=True)] == [run_id]

    async with server_with(tmp_path, puppet, **SHORT) as server:  # Even after a restart.
        client, puppet.link.up = server.client, True
        assert (await ending(client, run_id)).status == "success"
        charge = await step_of(client, run_id, "charge")
        assert (charge.output, charge.attempts[0].decision.source) == ("paid", "late_result")
        assert puppet.began == ["charge", "ship"]


async def test_a_late_result_changes_no_decision(tmp_path, puppet):
    async with server_with(tmp_path, puppet, **SHORT) as server:
        client = server.client
        hold = {"id": "hold", "approval": {"message": "Keeps the run open."}}
        run_id = await start(client, step("charge", continue_on_error=True), hold)
        job = await puppet.next_job()
        puppet.link.go_down()
        await job.finish("paid")
        await step_reaches(client, run_id, "charge", "outcome_unknown")
        await client.reconcile(run_id, "charge", "failed", attempt=1)
        puppet.link.up = True

        async for update in client.watch(run_id):
            if any(one.attempts and one.attempts[0].late_result for one in update.steps):
                break
        charge = await step_of(client, run_id, "charge")
        assert charge.status == "failed_continued"
        assert charge.attempts[0].late_result == {"output": "paid"}


async def test_an_attempt_that_does_not_stop_is_abandoned(tmp_path, puppet):
    async with server_with(tmp_path, puppet, grace=0.2) as server:
        client = server.client
        run_id = await start(client, step("charge", timeout=1, stubborn=True, retry={"delay": 1}))
        job = await puppet.next_job()
        (attempt,) = (await step_reaches(client, run_id, "charge", "outcome_unknown")).attempts
        assert (attempt.error.code, attempt.effect) == ("timeout", "unknown")
        assert "abandoned" in attempt.error.message and job.told_to_stop.is_set()

        await job.finish("paid")
        assert (await ending(client, run_id)).output == "paid"
        assert puppet.began == ["charge"]


async def test_a_cancellation_reaches_an_executor_that_comes_back(tmp_path, puppet):
    async with server_with(tmp_path, puppet, grace=0.2) as server:
        client = server.client
        run_id = await start(client, step("charge"))
        job = await puppet.next_job()
        puppet.link.go_down()
        await client.cancel(run_id)
        run = await ending(client, run_id)
        assert (run.status, run.undecided) == ("cancelled", 1)

        assert not job.told_to_stop.is_set()
        puppet.link.up = True
        await job.told_to_stop.wait()
