import signal
from ipaddress import ip_network

import pytest

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.__main__ import executor, main
from surefoot_executors.kit import options
from tests.executors.kit.caller import calling, output

WAITS_FOR_A_FILE = """
import asyncio, os
from surefoot_executors.kit import Kind, serve

async def run(config, attempt):
    attempt.log("begun")
    while not os.path.exists(config["file"]):
        await asyncio.sleep(0.01)
    return "done"

serve(Kind("wait", run))
"""


async def begin_and_drain(caller, process, file):
    request = caller.request({"file": str(file)})
    call = caller.execute(request)
    await caller.first_line(request)
    process.send_signal(signal.SIGTERM)
    while not (await caller.heartbeat()).draining:
        pass
    return request, call


async def test_a_drain_finishes_attempts_and_keeps_outcomes_until_acknowledged(
    start_executor, tmp_path
):
    process, address = start_executor("-c", WAITS_FOR_A_FILE)
    async with calling(address) as caller:
        request, call = await begin_and_drain(caller, process, tmp_path / "go")
        assert (await caller.run()).declined == pb.DECLINED_NOT_STARTED
        (tmp_path / "go").touch()
        assert output(await call) == "done"
        assert output(await caller.execute(request)) == "done"
        await caller.heartbeat(request)
    assert process.wait(10) == 0


async def test_a_second_signal_stops_attempts(start_executor, tmp_path):
    process, address = start_executor("-c", WAITS_FOR_A_FILE)
    async with calling(address) as caller:
        _, call = await begin_and_drain(caller, process, tmp_path / "never")
        process.send_signal(signal.SIGINT)
        assert (await call).failure.code == "executor_stopped"
    assert process.wait(10) == 0


@pytest.mark.parametrize(
    ("argv", "problem"),
    [
        ([], "KIND"),
        (["scirpt"], "no built-in kind is named 'scirpt'"),
        (["script", "--capacity", "0"], "--capacity"),
        (["script", "--deny", "nowhere"], "'nowhere' is not a network"),
        (["script", "--listen", "7700"], "HOST:PORT"),
        (["script", "--listen", "0.0.0.0:0"], "without TLS"),
        (["script", "--tls-cert", "/no/such.pem"], "cannot read /no/such.pem"),
    ],
)
def test_a_bad_option_is_one_line(argv, problem, capsys, monkeypatch):
    monkeypatch.setenv("SUREFOOT_EXECUTOR_TOKEN", "t")
    assert main(argv) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert problem in line


def test_a_token_is_required(capsys, monkeypatch):
    monkeypatch.delenv("SUREFOOT_EXECUTOR_TOKEN", raising=False)
    assert main(["script"]) == 2
    assert "SUREFOOT_EXECUTOR_TOKEN" in capsys.readouterr().err


def test_variables_give_defaults_and_denied_networks_add_up(monkeypatch):
    variables = {"EXECUTOR_TOKEN": "t\n", "CAPACITY": "7", "LISTEN": "[::1]:1", "INSECURE": "false"}
    for name, value in (variables | {"DENY": "127.0.0.2, 127.0.0.3"}).items():
        monkeypatch.setenv(f"SUREFOOT_{name}", value)
    argv = ["--listen", "[::1]:2", "--deny", "127.1.0.0/16"]
    values = executor.make_context("executor", ["http", *argv]).params
    del values["kinds"], values["supervised"], values["linger"]
    settings = options.settings(**values)
    assert (settings.token, settings.capacity, settings.listen) == ("t", 7, "[::1]:2")
    assert settings.deny == tuple(map(ip_network, ["127.0.0.2", "127.0.0.3", "127.1.0.0/16"]))
    assert not settings.insecure
