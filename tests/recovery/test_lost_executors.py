"""Executors that are restarted, missing, leaving or at fault."""

import asyncio

import grpc
import pytest

from surefoot.v1 import executor_pb2 as pb
from surefoot.v1 import executor_pb2_grpc as rpc
from surefoot_executors.kit import Kind
from surefoot_server.store.run_state import SqlRunState
from tests.recovery.puppet import puppet_executor, step
from tests.recovery.runs import (
    ending,
    executors_are,
    server_with,
    start,
    step_of,
    step_reaches,
)
from tests.services.orchestrator import publish
from tests.services.polling import eventually


async def test_a_restarted_executor_has_lost_its_attempts(tmp_path, puppet):
    async with server_with(tmp_path, puppet) as server:
        client = server.client
        unsafe = await start(client, step("charge", retry={"delay": 1}))
        await puppet.next_job()
        safe = await start(client, step("put", idempotent=True, retry=False))
        await puppet.next_job()
        await puppet.die()
        await puppet.start()

        await (await puppet.next_job()).finish()
        assert (await client.wait(safe)).status == "success"
        assert (await client.wait(unsafe)).status == "outcome_unknown"
        (attempt,) = (await step_of(client, unsafe, "charge")).attempts
        assert attempt.error.code == "executor_lost"
        assert puppet.began == ["charge", "put", "put"]


async def test_a_step_that_keeps_losing_its_executor_fails(tmp_path, puppet):
    async with server_with(tmp_path, puppet) as server:
        run_id = await start(server.client, step("put", idempotent=True, retry=False))
        for _ in range(4):
            await puppet.next_job()
            await puppet.die()
            await puppet.start()
        assert (await server.client.wait(run_id)).error.code == "executor_lost"
        assert len(puppet.began) == 4


@pytest.mark.parametrize("took_effect", [True, False])
async def test_the_other_system_is_asked(tmp_path, puppet, took_effect):
    recovery = {"ask": step("look", idempotent=True), "took_effect": "${{ result.found }}"}
    async with server_with(tmp_path, puppet, grace=0.2) as server:
        run_id = await start(server.client, step("charge", recovery=recovery))
        await puppet.next_job()
        await puppet.die()
        await puppet.start()
        await (await puppet.next_job()).finish({"found": took_effect})
        if not took_effect:
            await (await puppet.next_job()).finish("paid")

        run = await ending(server.client, run_id)
        assert run.output == ({"found": True} if took_effect else "paid")
        assert puppet.began == ["charge", "look"] + ["charge"] * (not took_effect)


async def test_nobody_is_asked_while_the_attempt_may_be_running(tmp_path, puppet):
    recovery = {"ask": step("look", quick=True, idempotent=True), "took_effect": "${{ false }}"}
    async with server_with(tmp_path, puppet, grace=0.2) as server:
        charge = step("charge", recovery=recovery, timeout=1, stubborn=True)
        run_id = await start(server.client, charge)
        job = await puppet.next_job()
        assert (await server.client.wait(run_id)).needs_person
        await job.finish("paid")
        assert (await ending(server.client, run_id)).output == "paid"
        assert puppet.began == ["charge"]


async def test_a_step_waits_in_sight_until_an_executor_joins(tmp_path, puppet):
    async with server_with(tmp_path, puppet) as server:
        client = server.client
        await publish(client, "flow", step("a", quick=True, timeout=1))
        puppet.link.go_down()
        await executors_are(client, "down")
        runs = [(await client.start("flow")).id for _ in range(3)]
        for run_id in runs:
            waiting = await step_reaches(client, run_id, "a", "queued")
            assert "no executor for 'work'" in waiting.wait.message and not waiting.attempts
        await client.cancel(runs[0])
        await ending(client, runs[0])
        assert await client.queued() == {"work": 2}

    async with server_with(tmp_path, puppet) as server:
        assert await server.client.queued() == {"work": 2}
        puppet.link.up = True
        for run_id in runs[1:]:
            assert (await server.client.wait(run_id)).status == "success"
        assert (puppet.began, await server.client.queued()) == (["a", "a"], {})


async def test_cancelled_runs_give_back_their_places(tmp_path):
    async with puppet_executor(capacity=3) as puppet, server_with(tmp_path, puppet) as server:
        client = server.client
        branches = {name: [step(name, idempotent=True)] for name in "abc"}
        runs = [await start(client, {"id": "all", "parallel": branches}) for _ in range(3)]
        await step_reaches(client, runs[-1], "c", "queued")
        assert await client.queued() == {"work": 7}
        for run_id in reversed(runs):
            await client.cancel(run_id)
            await ending(client, run_id)
        assert (server.in_flight, await client.queued(), len(puppet.began)) == (0, {}, 2)


async def test_a_draining_executor_stays_for_an_attempt_that_is_on_its_way(
    tmp_path, puppet, monkeypatch
):
    async with puppet_executor() as spare, server_with(tmp_path, puppet, spare) as server:
        client = server.client
        spare.link.go_down()
        await executors_are(client, "up", "down")
        await publish(client, "flow", step("charge", quick=True, recovery="fail"))
        commit, synced = SqlRunState.commit, asyncio.Event()

        async def slow_commit(state):
            await commit(state)
            await synced.wait()

        async def leave():
            await puppet.server.drain()
            await puppet.die()

        monkeypatch.setattr(SqlRunState, "commit", slow_commit)
        run_id = (await client.start("flow")).id
        await step_reaches(client, run_id, "charge", "running")
        leaving, spare.link.up = asyncio.create_task(leave()), True

        async def noticed():
            return [one async for one in client.executors() if one.status == "draining"]

        await eventually(noticed)
        synced.set()
        assert (await client.wait(run_id)).status == "success"
        await leaving
        assert (puppet.began, spare.began) == ([], ["charge"])


class Refusing(rpc.ExecutorServicer):
    """Someone's own executor, whose Execute is at fault."""

    async def Describe(self, request, context):
        kinds = [Kind("work", print).describe()]
        return pb.DescribeResponse(instance_id="one", capacity=1, kinds=kinds)

    async def Heartbeat(self, request, context):
        return pb.HeartbeatResponse(instance_id="one")

    async def Cancel(self, request, context):
        return pb.CancelResponse()

    async def Execute(self, request, context):
        await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "the message is too large")


async def test_an_executor_that_refuses_a_call_is_not_asked_for_ever(tmp_path, puppet):
    refusing = grpc.aio.server()
    rpc.add_ExecutorServicer_to_server(Refusing(), refusing)
    puppet.link.target = f"127.0.0.1:{refusing.add_insecure_port('127.0.0.1:0')}"
    await refusing.start()
    async with server_with(tmp_path, puppet) as server:
        run = await server.client.wait(await start(server.client, step("charge")))
        assert run.status == "outcome_unknown"
        assert "RESOURCE_EXHAUSTED: the message is too large" in run.waits[0].message
        await executors_are(server.client, "up")
    await refusing.stop(None)
