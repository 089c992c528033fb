"""Runs the commands of docs/operations.md with the real grpcurl."""

import asyncio
import json
import os
import re
from pathlib import Path

from tests.service.rig import step
from tests.services.orchestrator import publish
from tests.services.programs import program

MANUAL = Path(__file__).parents[2] / "docs/operations.md"


def commands():
    """The shell commands under each heading of the section, with those before the first."""
    section = MANUAL.read_text().partition("\n## grpcurl\n")[2].partition("\n## ")[0]
    parts = (part.partition("\n") for part in section.split("\n### "))
    return {title: "".join(re.findall(r"```sh\n(.*?)```", text, re.S)) for title, _, text in parts}


def documents(text):
    found = []
    while text := text.lstrip():
        document, end = json.JSONDecoder().raw_decode(text)
        found.append(document)
        text = text[end:]
    return found


async def test_the_manuals_commands_work(server, client, tmp_path):
    program("grpcurl")
    unused = commands()
    preamble = unused.pop("")

    async def run(title, **variables):
        access = {"SUREFOOT_SERVER": server.address, "SUREFOOT_TOKEN": server.token}
        shell = await asyncio.create_subprocess_exec(
            *("bash", "-euo", "pipefail", "-c", preamble + unused.pop(title)),
            env=os.environ | access | variables,
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
        )
        printed, _ = await shell.communicate()
        assert shell.returncode == 0
        return printed.decode()

    explored = await run("Explore")
    assert "surefoot.v1.Orchestrator.StartRun" in explored
    assert "string inputs_json" in explored
    assert documents(await run("Check health")) == [{"status": "SERVING"}]

    (published,) = documents(await run("Publish"))
    assert (published["flow"]["name"], published["created"]) == ("greet", True)
    (started,) = documents(await run("Start"))
    last = documents(await run("Watch", RUN=started["run"]["id"]))[-1]["run"]
    assert (last["status"], json.loads(last["output_json"])) == ("success", "Hello, Ada")

    await publish(client, "pay", step("charge", fail="unknown"))
    unwanted = await client.run("pay")
    await run("Cancel", RUN=unwanted.id)
    assert (await client.wait(unwanted.id)).status == "cancelled"

    unsure = await client.run("pay")
    runs, steps = documents(await run("Find what to reconcile", RUN=unsure.id))
    assert [each["id"] for each in runs["runs"]] == [unsure.id, unwanted.id]
    assert [each["path"] for each in steps["steps"]] == ["charge"]
    await run("Reconcile", RUN=unsure.id)
    settled = await client.wait(unsure.id)
    assert (settled.status, settled.output) == ("success", {"receipt": "R-1042"})

    (page,) = documents(await run("List executors"))
    assert [each["status"] for each in page["executors"]] == ["up"]
    assert unused == {}
