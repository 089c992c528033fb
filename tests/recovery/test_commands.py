"""The commands with which an operator moves runs on, through a server and with none."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial

import pytest

from surefoot_executors.kit import Failure
from tests.recovery.processes import EXECUTOR_TOKEN
from tests.recovery.puppet import step
from tests.recovery.runs import server_with, start


@pytest.mark.parametrize("served", [True, False], ids=["served", "alone"])
async def test_runs_are_moved_on(shell, puppet, served):
    shell.env |= {"SUREFOOT_EXECUTOR": puppet.link.address}
    shell.env |= {"SUREFOOT_EXECUTOR_TOKEN": EXECUTOR_TOKEN}
    surefoot = partial(asyncio.to_thread, shell.json)
    refused = partial(asyncio.to_thread, shell.refusal)

    async with AsyncExitStack() as stack:
        server = await stack.enter_async_context(server_with(shell.folder / ".surefoot", puppet))
        steps = {"id": "ok", "approval": {"message": "Ship?"}}, step("ship", quick=True)
        approved, cancelled = [await start(server.client, *steps, name="asks") for _ in range(2)]
        unknown = []
        for _ in range(2):
            unknown.append(await start(server.client, step("charge"), name="charges"))
            await (await puppet.next_job()).finish(Failure("dropped", "?", effect="unknown"))
        for run_id in (approved, cancelled, *unknown):
            assert (await server.client.wait(run_id)).needs_person
        paid, unpaid = unknown
        if not served:
            await stack.aclose()

        listed = await surefoot("runs", "--to-reconcile")
        assert [run["id"] for run in listed] == [unpaid, paid]
        assert (await refused("replay", paid))["code"] == "undecided_outcome"
        run = await surefoot("reconcile", paid, "charge", "succeeded", "--output", "7", "--wait")
        assert (run["status"], run["output"]) == ("success", 7)

        run = await surefoot("reconcile", unpaid, "charge", "failed", "--wait", status=1)
        assert run["error"]["code"] == "reconciled_as_failed"
        resuming = asyncio.create_task(surefoot("resume", unpaid, "--wait", status=4))
        await (await puppet.next_job()).finish(Failure("dropped", "?", effect="unknown"))
        await resuming
        retrying = asyncio.create_task(surefoot("reconcile", unpaid, "charge", "retry", "--wait"))
        await (await puppet.next_job()).finish(8)
        assert (await retrying)["output"] == 8

        assert (await surefoot("approve", approved, "ok", "--wait"))["status"] == "success"
        assert (await surefoot("cancel", cancelled, "--wait"))["status"] == "cancelled"
        replayed = await surefoot("replay", cancelled, "--wait", status=4)
        assert (replayed["status"], replayed["id"] != cancelled) == ("waiting", True)
        assert puppet.began == ["charge"] * 4 + ["ship"]
