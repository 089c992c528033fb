"""Runs the commands of docs/operations.md: with the command line, with curl and with grpcurl."""

import asyncio
import os
import re
from pathlib import Path

import pytest

from tests.cli.shell import SUREFOOT
from tests.service.rig import APPROVAL, listed, service, step
from tests.services.orchestrator import publish
from tests.services.programs import program

MANUAL = Path(__file__).parents[2] / "docs/operations.md"


def blocks(heading):
    """The shell blocks under each heading of a section."""
    section = MANUAL.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    parts = (part.partition("\n") for part in section.split("\n### ")[1:])
    found = {title: re.findall(r"```sh\n(.*?)```", text, re.S) for title, _, text in parts}
    return {title: each for title, each in found.items() if each}


@pytest.fixture
async def served(tmp_path, worker):
    async with service(tmp_path / "data", worker, http="127.0.0.1:0") as server:
        yield server


@pytest.fixture
def bash(served, tmp_path):
    async def run(script, **variables):
        access = {
            "SUREFOOT_SERVER": served.address,
            "SUREFOOT_URL": f"http://{served.http_address}",
            "SUREFOOT_TOKEN": served.token,
            "PATH": f"{SUREFOOT.parent}:{os.environ['PATH']}",
            "no_proxy": "127.0.0.1",
        }
        shell = await asyncio.create_subprocess_exec(
            *("bash", "-euo", "pipefail", "-c", script),
            env=os.environ | access | variables,
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
        )
        printed, _ = await shell.communicate()
        assert shell.returncode == 0, printed
        return printed.decode()

    return run


def definition_of_call(tool):
    program(tool)
    return blocks("curl and grpcurl")[f"With {tool}"][0]


@pytest.mark.parametrize("tool", ["surefoot", "curl", "grpcurl"])
async def test_each_remedy_works(served, worker, bash, tool):
    client, unused = served.client, blocks("What has gone wrong")

    async def remedy(title, run=None):
        commands, calls = unused.pop(title)
        script = commands if tool == "surefoot" else definition_of_call(tool) + calls
        return await bash(script, RUN=run.id if run else "")

    await publish(client, "order", step("charge", fail="none"))
    broken = await client.run("order", labels={"order": "4711"})
    other = await client.run("order")
    found = await remedy("Someone asks what became of order 4711", broken)
    assert broken.id in found and other.id not in found

    await publish(client, "order", step("charge"))
    await remedy("A run failed on a mistake in its flow", broken)
    assert (await client.wait(broken.id)).status == "success"

    await remedy("A service is down")
    held = await client.start("order")
    assert held.waits[0].reason == "paused"
    await remedy("An outage has left many runs failed")
    assert (await client.wait(held.id)).status == "success"
    batch = await anext(it async for it in client.audit() if it.action == "start_batch")
    assert (await client.get_batch(batch.details["batch"], wait=True)).done == 1

    await publish(client, "order", step("charge", fail="unknown"))
    unsure = await client.run("order")
    assert unsure.id in await remedy("Nobody knows whether a step took effect", unsure)
    assert (await client.wait(unsure.id)).output == {"receipt": "R-1042"}

    await publish(client, "order", APPROVAL)
    unwanted = await client.run("order")
    await remedy("A bad version was published", unwanted)
    assert (await client.wait(unwanted.id)).status == "cancelled"
    assert (await client.get_flow("order")).version == 5

    await client.create_token("shop", "caller")
    assert "revoke_token" in await remedy("A token has leaked")
    assert await listed(client.tokens()) == []

    assert worker.address in await remedy("Runs are not moving")
    assert unused == {}


async def test_a_run_is_published_started_and_watched(served, bash):
    program("jq")
    section = blocks("curl and grpcurl")
    for tool in ("curl", "grpcurl"):
        script = definition_of_call(tool) + section["Publish, run and read the output"][0]
        assert await bash(script) == '"Hello, Ada"\n'
    (run,) = await listed(served.client.runs())
    script = definition_of_call("grpcurl") + section["What only grpcurl can do"][0]
    printed = await bash(script, RUN=run.id)
    assert all(part in printed for part in ("string inputs_json", "SERVING", "Hello, Ada"))
