"""Both clients against a real `surefoot serve`."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from surefoot import (
    AsyncClient,
    Client,
    Conflict,
    InvalidRequest,
    NotFound,
    TimedOut,
    Unauthenticated,
    Unavailable,
)
from tests.cli.shell import Shell
from tests.services.ports import closed_port, free_port  # noqa: F401

ECHO = {"id": "echo", "transform": "${{ inputs }}"}
ASK = {"id": "boss", "approval": {"message": "Ship it?"}}


def source(name, *steps, **keys):
    return json.dumps({"name": name, "steps": steps, **keys})


def loop(items, value):
    body = {"id": "one", "transform": value}
    return {"id": "each", "loop": {"items": items, "mode": "parallel", "steps": [body]}}


def test_data_comes_back_exactly(client):
    client.publish_source(source("exact", ECHO))
    inputs = {"z": 10**5000, "a": ["\0", "\ud800", "🙂", 0.1], "$large": "mine", "length": 1}
    run = client.run("exact", inputs)
    assert (run.status, run.ended, run.error) == ("success", True, None)
    assert list(run.output.items()) == list(inputs.items())
    assert run.created_at <= run.ended_at
    assert client.get_run(run.id) == run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_publish_brings_the_script_files(client, tmp_path, encoding):
    code = "from helper import N\ndef main():\n    print('working')\n    return N\n"
    (tmp_path / "my job.py").write_text(code)
    (tmp_path / "helper.py").write_text("N = 7")
    file = tmp_path / "flow.yaml"
    text = f"name: files-{encoding}\nsteps:\n  - id: job\n    script:\n      file: my job.py\n"
    file.write_text(f"{text}      include: [helper.py]\n", encoding, newline="\r\n")
    flow = client.publish(file)
    assert (flow.version, flow.created, client.publish(file).created) == (1, True, False)
    run = client.run(flow.name)
    assert run.output == 7
    assert [entry.text for entry in client.logs(run.id, "job")] == ["working"]
    assert any("script" in executor.kinds for executor in client.executors())


def test_flows_and_their_versions(client):
    client.publish_source(source("versions", ECHO))
    client.publish_source(source("versions", ECHO, inputs={"n": {"type": "integer", "default": 3}}))
    assert [flow.version for flow in client.flows("versions")] == [2, 1]
    flow = client.get_flow("versions")
    assert (flow.inputs[0].default, flow.steps[0].kind) == (3, "transform")
    assert client.get_flow("versions", 1).accepts_any_inputs


def test_lists_run_past_one_page(client):
    client.publish_source(source("long", loop(list(range(1100)), "${{ item }}")))
    run = client.run("long")
    each, *body = client.steps(run.id)
    assert (each.loop.total, each.loop.done) == (1100, 1100)
    assert sorted(step.output for step in body) == list(range(1100))
    assert [each.index for each in client.iterations(run.id, "each")] == list(range(1100))


def test_each_refusal_has_its_type_and_problems(client, address):
    with pytest.raises(InvalidRequest) as refusal:
        client.publish_source(
            "name: bad\nsteps:\n  - {id: a, transform: 1, cache: 1s}", file_name="f"
        )
    (problem,) = refusal.value.problems
    assert (problem.code, problem.file, problem.line) == ("invalid_run_setting", "f", 3)
    with pytest.raises(NotFound):
        client.start("never-published")
    client.publish_source(source("refusals", ECHO))
    run = client.run("refusals", request_id="once")
    assert client.run("refusals", request_id="once").id == run.id
    with pytest.raises(Conflict):
        client.run("refusals", {"other": 1}, request_id="once")
    with pytest.raises(Conflict):
        client.cancel(run.id)
    with Client(address, "wrong") as stranger, pytest.raises(Unauthenticated):
        stranger.get_run(run.id)


def test_a_run_that_needs_a_person_returns_and_goes_on_once_answered(client):
    client.publish_source(source("ask", ASK))
    run = client.run("ask")
    assert (run.needs_person, run.waits[0].message) == (True, "Ship it?")
    assert [each.id for each in client.runs(flow="ask", to_approve=True)] == [run.id]
    client.approve(run.id, "boss", by="tester")
    assert client.wait(run.id).output["by"] == "tester"


def test_waiting_can_time_out(client):
    client.publish_source(source("slow", ECHO | {"wait_after": "1h"}))
    run = client.start("slow")
    with pytest.raises(TimedOut, match="the run goes on"):
        client.wait(run.id, timeout=0.05)
    client.cancel(run.id)
    assert list(client.watch(run.id))[-1].run.status == "cancelled"


async def test_large_results_are_read_in_pages(client, async_client):
    expected = [str(digit) * 1_000_000 for digit in range(10)]
    client.publish_source(source("large", loop(list(range(10)), "${{ `${item}`.repeat(1e6) }}")))
    run = client.run("large")
    assert not isinstance(run.output, list)
    assert (len(run.output), run.output[-1], list(run.output)) == (10, expected[-1], expected)
    assert [item async for item in (await async_client.get_run(run.id)).output] == expected


async def test_backup(client, async_client, tmp_path):
    sizes = {"a": client.backup(tmp_path / "a"), "b": await async_client.backup(tmp_path / "b")}
    assert sizes == {file.name: file.stat().st_size for file in tmp_path.iterdir()}
    with closing(sqlite3.connect(tmp_path / "b")) as copy:
        assert copy.execute("pragma integrity_check").fetchone() == ("ok",)


async def test_the_async_client_reads_refusals_and_lists(async_client):
    with pytest.raises(InvalidRequest) as refusal:
        await async_client.publish_source("name: empty")
    assert refusal.value.problems[0].code == "invalid_flow"
    await async_client.publish_source(source("many", ECHO))
    runs = await asyncio.gather(*(async_client.run("many", {"n": n}) for n in range(120)))
    assert [run.output["n"] for run in runs] == list(range(120))
    assert {run.id async for run in async_client.runs(flow="many")} == {run.id for run in runs}


async def test_a_wrong_address_does_not_get_the_patience_of_a_restart(closed_port):  # noqa: F811
    options = {"connect_timeout": 0, "restart_timeout": float("inf")}
    async with AsyncClient(f"127.0.0.1:{closed_port}", **options) as client:
        with pytest.raises(Unavailable, match="refused"):
            await client.get_run("any")


async def test_calls_ride_out_a_killed_server(tmp_path):
    address, env = f"127.0.0.1:{free_port()}", {"SUREFOOT_TOKEN": "restart"}
    with closing(Shell(tmp_path)) as shell:
        server = shell.serve(listen=address, env=env)
        async with AsyncClient(address, "restart") as client:
            await client.publish_source(source("restart", ASK, ECHO))
            run = await client.run("restart")
            updates = client.watch(run.id)
            await anext(updates)
            server.kill()
            server.wait()
            approval = asyncio.create_task(client.approve(run.id, "boss"))
            await asyncio.to_thread(shell.serve, listen=address, env=env)
            await approval
            seen = {step.path: step.status async for update in updates for step in update.steps}
            assert seen == {"boss": "success", "echo": "success"}


def test_steps_that_wait_for_an_approval_are_listed_alone(client):
    client.publish_source(source("gated", ECHO, ASK))
    run = client.run("gated")
    assert [step.path for step in client.steps(run.id, to_approve=True)] == ["boss"]


def test_an_outline_says_whether_an_error_path_rejoins(client):
    rejoining = {"steps": [{"id": "b", "transform": 1}], "then": "continue"}
    steps = {**ECHO, "on_error": rejoining}, {**ASK, "on_error": [{"id": "c", "transform": 1}]}
    client.publish_source(source("paths", *steps))
    assert [step.blocks[0].rejoins for step in client.get_flow("paths").steps] == [True, False]
