import asyncio
import subprocess
from pathlib import Path

import pytest

from tests.cli.shell import finish, read_until
from tests.service.rig import ECHO, Authority, listed, service, worker
from tests.services.orchestrator import publish
from tests.services.ports import closed_port  # noqa: F401
from tests.services.proxy import proxy_to

SCENARIOS = Path(__file__).with_name("scenarios.mjs")
TOKEN = "node-tests"


@pytest.fixture
def node(shell, built):
    def spawn(address, *arguments, script=SCENARIOS, **options):
        env = {"SUREFOOT_SERVER": address, "SUREFOOT_TOKEN": TOKEN}
        return shell.spawn(script, *arguments, program="node", env=env, **options)

    return spawn


@pytest.fixture
async def server(tmp_path):
    async with worker() as it, service(tmp_path / "data", it, token=TOKEN) as server:
        yield server


@pytest.mark.parametrize(
    "name",
    ["data", "lists", "large", "changes", "watching", "refusals", "operating", "events", "undo"],
)
async def test_scenario(node, server, name):
    await asyncio.to_thread(finish, node(server.address, name))


async def test_signed_links_need_no_token(node, tmp_path):
    tell = {"id": "tell", "plugin": {"kind": "write"}, "with": {"url": "${{ need.url }}"}}
    asks = {"id": "ask", "approval": {"message": "Go on?"}}
    async with worker() as it, service(tmp_path / "data", it, token=TOKEN) as server:
        await publish(server.client, "asks", asks, on_needs_person=[tell])
        runs = [await server.client.run("asks") for _ in range(2)]
        links = [inputs["url"] for inputs in it.inputs]
        await asyncio.to_thread(finish, node(server.address, "links", *links))
        approved, rejected = [await server.client.wait(run.id) for run in runs]
    assert (approved.output["by"], approved.output["comment"]) == ("Kim", "Yes")
    assert rejected.error.code == "approval_rejected"


async def test_the_example(node, server, shell, built):
    flow = shell.flow("hello", {"id": "greet", "transform": "hello"})
    example = node(server.address, flow, script=built / "examples/run.js")
    printed = (await asyncio.to_thread(finish, example)).stdout
    assert printed.endswith("greet success\nsuccess hello\n")


def test_an_absent_server_is_given_up_on(node, closed_port):  # noqa: F811
    address = f"127.0.0.1:{closed_port}"
    finish(node(address, "absent", address))


async def test_a_start_whose_answer_is_lost_makes_one_run(node, server):
    await publish(server.client, "marked", ECHO)
    async with proxy_to(int(server.address.rpartition(":")[2])) as proxy:
        proxy.cut_after(b"marked")
        started = await asyncio.to_thread(
            finish, node(f"127.0.0.1:{proxy.port}", "start", "marked")
        )
        assert proxy.sent.count(b"marked") == 2
    assert [run.id for run in await listed(server.client.runs())] == started.stdout.split()


def test_calls_ride_out_a_killed_server(node, shell):
    shell.env["SUREFOOT_TOKEN"] = TOKEN
    first = shell.serve()
    client = node(first.address, "outage", stdin=subprocess.PIPE)
    read_until(client.stdout, "ready")
    first.kill()
    first.wait()
    print(file=client.stdin, flush=True)
    shell.serve(listen=first.address)
    finish(client)


async def test_mutual_tls(node, tmp_path):
    authority = Authority(tmp_path / "tls")
    files = vars(authority.issue("caller")).values()
    async with service(tmp_path / "data", tls=authority.issue("127.0.0.1"), token=TOKEN) as server:
        await asyncio.to_thread(finish, node(server.address, "tls", *files))
