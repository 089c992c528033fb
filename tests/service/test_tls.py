import ssl
from dataclasses import replace

import aiohttp
import pytest

from surefoot import AsyncClient, Tls, Unavailable
from surefoot_server.problems import Refused
from surefoot_server.server import Server
from surefoot_server.settings import Settings
from tests.service.rig import EXECUTOR_TOKEN, Authority, listed, service, step, worker
from tests.services.orchestrator import publish


@pytest.fixture
def ours(tmp_path):
    return Authority(tmp_path / "ours")


@pytest.fixture
def callers(tmp_path, ours):
    """By name: the TLS of someone who calls."""
    theirs = Authority(tmp_path / "theirs")
    return {
        "plain": None,
        "anonymous": Tls(ca=ours.file),
        "known": ours.issue("caller"),
        "stranger": replace(theirs.issue("caller"), ca=ours.file),
        "distrustful": replace(ours.issue("caller"), ca=theirs.file),
    }


def bare_server(data, **settings):
    return Server(
        Settings(data, **{"listen": "127.0.0.1:0", **settings}, local_executors=False), []
    )


async def reaches_api(server, tls):
    async with AsyncClient(
        server.address, server.token, tls=tls, connect_timeout=0, restart_timeout=0
    ) as client:
        try:
            return await listed(client.runs()) == []
        except Unavailable:
            return False


async def reaches_http(server, tls):
    context = ssl.create_default_context(cafile=tls and tls.ca)
    if tls and tls.cert:
        context.load_cert_chain(tls.cert, tls.key)
    url = f"{'https' if tls else 'http'}://{server.http_address}/healthz"
    try:
        async with aiohttp.ClientSession() as http, http.get(url, ssl=context) as response:
            return response.status == 200
    except aiohttp.ClientError:
        return False


@pytest.mark.parametrize("reaches", [reaches_api, reaches_http])
@pytest.mark.parametrize("mutual", [False, True])
async def test_who_reaches_the_orchestrator(tmp_path, ours, callers, mutual, reaches):
    tls = ours.issue("127.0.0.1", mutual=mutual)
    async with bare_server(tmp_path / "data", http="127.0.0.1:0", tls=tls) as server:
        let_in = {name for name, caller in callers.items() if await reaches(server, caller)}
    assert let_in == ({"known"} if mutual else {"known", "anonymous", "stranger"})


@pytest.mark.parametrize("mutual", [False, True])
async def test_who_reaches_an_executor(tmp_path, ours, callers, mutual):
    let_in = set()
    async with worker(tls=ours.issue("127.0.0.1", mutual=mutual)) as it:
        for name, tls in callers.items():
            async with service(tmp_path / name, it, executor_tls=tls) as server:
                (seen,) = await listed(server.client.executors())
                if seen.status == "up":
                    await publish(server.client, "one", step("a", output=1))
                    assert (await server.client.run("one")).output == 1
                    let_in.add(name)
                else:
                    assert seen.problem
    assert let_in == ({"known"} if mutual else {"known", "anonymous", "stranger"})


@pytest.mark.parametrize(
    "settings",
    [
        {"listen": "0.0.0.0:0"},
        {"listen": "[::]:0"},
        {"http": "0.0.0.0:0"},
        {"executors": ("executors.invalid:7710",), "executor_token": EXECUTOR_TOKEN},
    ],
)
async def test_plain_text_beyond_loopback_is_refused(tmp_path, settings):
    with pytest.raises(Refused, match=r"without TLS.*--insecure"):
        await bare_server(tmp_path, **settings).__aenter__()
    async with bare_server(tmp_path):  # The refusal has let go of the folder.
        pass


async def test_tls_files_that_cannot_work_are_named(tmp_path, ours):
    good, other = ours.issue("127.0.0.1"), ours.issue("other")
    for tls, why in [
        (Tls(ca=ours.file), "--tls-cert and --tls-key"),
        (replace(good, key=tmp_path / "absent.key"), "cannot read .*absent.key"),
        (replace(good, key=other.key), "key does not fit"),
    ]:
        with pytest.raises(Refused, match=why):
            await bare_server(tmp_path / "data", http="127.0.0.1:0", tls=tls).__aenter__()
