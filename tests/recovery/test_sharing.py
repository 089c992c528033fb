"""Executors shared by flows, by tags and by several orchestrators."""

import asyncio
from contextlib import aclosing

import pytest

from surefoot import InvalidRequest
from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.kit.service import Service
from surefoot_server import server as server_module
from surefoot_server.dispatch.config import DispatchConfig
from tests.recovery.processes import executor_process
from tests.recovery.puppet import puppet_executor, step
from tests.recovery.runs import ending, server_with, start, step_of, step_reaches
from tests.services.orchestrator import publish
from tests.services.polling import eventually


def many(count, action):
    return {
        "id": "all",
        "loop": {"items": list(range(count)), "mode": "parallel", "at_once": 20, "steps": [action]},
    }


@pytest.mark.parametrize(("capacity", "most"), [(2, 1), (8, 7), (64, 57)])
async def test_no_flow_holds_every_place(tmp_path, capacity, most):
    async with puppet_executor(capacity) as puppet, server_with(tmp_path, puppet) as server:
        client = server.client
        await publish(client, "hangs", step("hangs"))
        await asyncio.gather(*(client.start("hangs") for _ in range(100)))

        async def is_full():
            return await client.queued() == {"work": 100 - most}

        await eventually(is_full)
        quick = await start(client, step("quick", quick=True), name="quick")
        assert (await client.wait(quick)).status == "success"
        assert puppet.began.count("hangs") == most


async def test_flows_take_turns_however_many_runs_each_has(tmp_path):
    async with puppet_executor(1) as puppet, server_with(tmp_path, puppet) as server:
        client = server.client
        await publish(client, "backlog", step("backlog"))
        await asyncio.gather(*(client.start("backlog") for _ in range(50)))
        other = await start(client, step("other"), name="other")
        await step_reaches(client, other, "other", "queued")
        for _ in range(3):
            await (await puppet.next_job()).finish()
        assert "other" in puppet.began[:3]


async def test_a_step_waits_out_of_memory_for_an_executor_with_its_tag(tmp_path):
    async with (
        puppet_executor() as plain,
        puppet_executor(tags=("gpu", "eu")) as tagged,
    ):
        tagged.link.go_down()
        async with server_with(tmp_path, plain, tagged) as server:
            client = server.client
            run_id = await start(client, many(5, step("a", quick=True, runs_on="gpu")))
            waiting = await step_reaches(client, run_id, "a[0]", "queued")
            assert "with the tag 'gpu' is ready: start one with `--tag gpu`" in waiting.wait.message
            await eventually(lambda: server._engine.walking == 0)
            assert await client.queued() == {"work@gpu": 5}

            tagged.link.up = True
            assert (await ending(client, run_id)).status == "success"
            assert (len(plain.began), len(tagged.began)) == (0, 5)
            assert {one.tags async for one in client.executors()} == {(), ("eu", "gpu")}


async def test_tags_come_from_the_command_line_and_local_executors_have_none(shell):
    script = {"id": "a", "script": "def main(): return 1", "runs_on": "gpu"}
    async with (
        executor_process(shell, "script", "--tag", "gpu") as executor,
        server_with(shell.folder / "data", executor, local_executors=True) as server,
    ):
        client = server.client
        assert (await client.wait(await start(client, script))).output == 1
        await step_reaches(client, await start(client, script | {"runs_on": "tpu"}), "a", "queued")
        assert [one.address async for one in client.executors()] == [executor.link.address]
        for wrong in (script | {"runs_on": "a b"}, {"id": "a", "transform": 1, "runs_on": "gpu"}):
            with pytest.raises(InvalidRequest, match="runs_on"):
                await publish(client, "wrong", wrong)


async def test_one_orchestrator_does_not_keep_the_attempts_of_another_alive(tmp_path, puppet):
    async with server_with(tmp_path / "stays", puppet, lease=1) as stays:
        await start(stays.client, step("kept"))
        kept = await puppet.next_job()
        async with server_with(tmp_path / "leaves", puppet, lease=1) as leaves:
            await start(leaves.client, step("left"))
            left = await puppet.next_job()
        await left.told_to_stop.wait()
        assert not kept.told_to_stop.is_set()


async def test_orchestrators_share_the_capacity_and_none_is_starved(tmp_path):
    async with (
        puppet_executor(4) as puppet,
        server_with(tmp_path / "one", puppet) as one,
        server_with(tmp_path / "two", puppet) as two,
    ):
        # Two flows each, so that each orchestrator could fill the executor.
        runs = [(one, await start(one.client, many(20, step("one")), name=n)) for n in "ab"]
        running = [await puppet.next_job() for _ in range(4)]
        runs += [(two, await start(two.client, many(5, step("two")), name=n)) for n in "ab"]
        for started in range(4, 50):
            await asyncio.sleep(0.02)
            assert len(puppet.began) <= started
            await running.pop(0).finish()
            running.append(await puppet.next_job())
        for job in running:
            await job.finish()

        assert puppet.began[-1].startswith("one")
        for server, run_id in runs:
            assert (await server.client.wait(run_id)).status == "success"
            async with aclosing(server.client.steps(run_id)) as steps:
                assert {len(it.attempts) async for it in steps if it.kind == "plugin"} == {1}


@pytest.mark.parametrize("shared", [False, True])
async def test_an_executor_with_only_the_first_contract(tmp_path, monkeypatch, shared):
    async def describe(self, request, context):
        new = self._description
        return pb.DescribeResponse(
            instance_id=new.instance_id, capacity=9, kinds=new.kinds, takes_batches=True
        )

    monkeypatch.setattr(Service, "Describe", describe)
    monkeypatch.setattr(
        server_module, "DispatchConfig", lambda *it: DispatchConfig(*it[:4], shared)
    )
    async with puppet_executor() as puppet, server_with(tmp_path, puppet) as server:
        run_id = await start(server.client, step("a", quick=True, timeout="9s"))
        if shared:
            await step_reaches(server.client, run_id, "a", "queued")
            await asyncio.gather(*(it.first_try_ended.wait() for it in server._pool.peers.values()))
            (listed,) = [one async for one in server.client.executors()]
            assert listed.status == "down" and "cannot be shared" in listed.problem
        else:
            await server.client.wait(run_id)
            assert (await step_of(server.client, run_id, "a")).status == "success"
