import asyncio
from pathlib import Path

import pytest

from surefoot import Tls
from tests.cli.shell import finish, read_until
from tests.service.rig import (
    EXECUTOR_TOKEN,
    Authority,
    listed,
    service,
    step,
    tls_options,
)
from tests.services.orchestrator import publish
from tests.services.polling import eventually

CASES = Path(__file__).parents[2] / "examples/plugin/cases.json"


@pytest.fixture
def spawn(shell, built):
    shell.env["SUREFOOT_EXECUTOR_TOKEN"] = EXECUTOR_TOKEN
    return lambda *options: shell.spawn(
        built / "examples/executor/main.js", *options, program="node"
    )


def address_of(executor):
    return read_until(executor.stdout, "listening on").split()[-1]


def test_it_passes_the_conformance_suite_over_mutual_tls(spawn, shell, tmp_path):
    authority = Authority(tmp_path / "tls")
    address = address_of(spawn(*tls_options(authority.issue("127.0.0.1"))))
    suite = "conformance", address, f"--cases={CASES}"
    assert shell.run(*suite, *tls_options(authority.issue("caller"))).stdout.endswith(" 0 failed\n")
    shell.run(*suite, *tls_options(Tls(ca=authority.file)), status=2)


async def test_it_runs_a_flows_step_and_finishes_it_when_told_to_stop(spawn, tmp_path):
    executor = spawn()
    async with service(tmp_path / "data", executors=(address_of(executor),), lease=2) as server:
        client = server.client
        await publish(client, "greet", step("greet", "countdown", name="Ada", seconds=2))
        run = await client.start("greet")

        async def has_begun():
            (seen,) = await listed(client.executors())
            return seen.running and seen.last_heard > run.created_at

        await eventually(has_begun)
        executor.terminate()
        assert (await client.wait(run.id)).output == {"greeting": "Hello, Ada!"}
        assert [e.text for e in await listed(client.logs(run.id)) if e.attempt] == ["2...", "1..."]
        await asyncio.to_thread(finish, executor)


def test_it_refuses_plain_text_beyond_loopback(spawn):
    assert "without TLS" in finish(spawn("--listen=0.0.0.0:0"), status=2).stderr
