"""More connections and larger outputs than the orchestrator could take all at once."""

import asyncio
import resource

import aiohttp
import pytest

from surefoot_executors.kit.outcome import Encoded
from surefoot_server.dispatch import large_outputs
from surefoot_server.dispatch.batches import Batches
from tests.recovery.processes import server_process
from tests.recovery.puppet import step
from tests.recovery.runs import server_with, start
from tests.services.orchestrator import publish

FILLER = "x" * 3 * 2**20


async def test_more_connections_than_descriptors_fail_no_request_and_no_run(shell, puppet):
    shell.env["SUREFOOT_SECRET_HOOK"] = "the-hooks-own"
    limit = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))"
    async with server_process(shell, executors=[puppet], prelude=limit) as server:
        assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE) == (200, 200)
        triggers = [{"webhook": "h", "secret": "HOOK"}]
        then = {"id": "b", "transform": "${{ [1, 2].map(n => n + 1) }}"}
        await publish(server.client, "flow", step("a", quick=True), then, triggers=triggers)
        host, port = server.http_address.split(":")
        silent = [await asyncio.open_connection(host, port) for _ in range(110)]

        async with aiohttp.ClientSession(
            f"http://{server.http_address}",
            headers={"Authorization": "Bearer the-hooks-own"},
            connector=aiohttp.TCPConnector(limit=0),
        ) as http:

            async def send():
                async with http.post("/hooks/h") as response:
                    return (await response.json())["run_id"]

            runs = await asyncio.gather(*(send() for _ in range(300)))
        for _, writer in silent:
            writer.close()
        assert {(await server.client.wait(run_id)).status for run_id in runs} == {"success"}
        assert "Too many open files" not in server.log.read_text()


async def test_large_outputs_are_received_a_few_at_a_time(tmp_path, puppet, monkeypatch):
    read, in_memory, most = large_outputs._outcome, [], 0

    async def counted(response):
        nonlocal most
        in_memory.append(None)
        most = max(most, len(in_memory))
        try:
            return await read(response)
        finally:
            in_memory.pop()

    def measured(self, batch, deliver=Batches._deliver):
        unasked.append(batch.ByteSize())
        deliver(self, batch)

    unasked = []
    monkeypatch.setattr(Batches, "_deliver", measured)
    monkeypatch.setattr(large_outputs, "_outcome", counted)
    length = {"id": "length", "transform": "${{ nodes.big.output.text.length }}"}
    async with server_with(tmp_path, puppet) as server:
        await publish(server.client, "flow", step("big"), length)
        runs = [await server.client.start("flow") for _ in range(6)]
        for job in [await puppet.next_job() for _ in runs]:
            job.attempt.log("said")
            await job.finish({"text": FILLER})
        for run in runs:
            assert (await server.client.wait(run.id)).output == len(FILLER)
            assert [line.text async for line in server.client.logs(run.id, "big")] == ["said"]
        assert most <= 2 and max(unasked) < 1000


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (f'["{FILLER}", NaN]', "invalid_output"),
        (f'{"[" * 300}"{FILLER}"{"]" * 300}', "result_too_large"),
    ],
    ids=["not JSON", "too deep"],
)
async def test_a_large_output_is_held_to_the_limits(tmp_path, puppet, text, code):
    async with server_with(tmp_path, puppet) as server:
        run_id = await start(server.client, step("big"))
        await (await puppet.next_job()).finish(Encoded(text))
        assert (await server.client.wait(run_id)).error.code == code


async def test_a_server_with_no_descriptors_left_can_still_do_what_it_never_has(shell, puppet):
    shell.env["SUREFOOT_SECRET_KEY"] = "to be sealed"
    steps = (
        {"id": "next", "wait_for": {"event": "go"}},
        {"id": "sealed", "transform": "${{ secrets.KEY }}"},
    )
    async with server_process(shell, executors=[puppet]) as server:
        await publish(server.client, "flow", *steps)
    async with server_process(shell, executors=[puppet]) as server:
        await server.client.queued()
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        await server.client.send_event("go", data="kept, and so sealed")
        assert (await server.client.run("flow")).output == "***"
        assert "Too many open files" not in server.log.read_text()
