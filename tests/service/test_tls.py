import ssl
from dataclasses import replace

import aiohttp
import pytest

from surefoot import AsyncClient, SurefootError, Tls, Unavailable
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
    locked = tmp_path / "locked.key"
    locked.write_text("-----BEGIN ENCRYPTED PRIVATE KEY-----")
    for tls, why in [
        (Tls(ca=ours.file), "--tls-cert and --tls-key"),
        (replace(good, key=tmp_path / "absent.key"), "cannot read .*absent.key"),
        (replace(good, key=other.key), "other.key does not fit .*127.0.0.1.pem"),
        (replace(good, key=good.cert), "127.0.0.1.pem is not a PEM file with a private key"),
        (replace(good, ca=good.key), "127.0.0.1.key is not a PEM file with a certificate"),
        (replace(good, key=locked), "locked.key has a passphrase"),
    ]:
        with pytest.raises(Refused, match=why):
            await bare_server(tmp_path / "data", http="127.0.0.1:0", tls=tls).__aenter__()
        if tls.cert:
            with pytest.raises(ValueError, match=why):
                AsyncClient(tls=tls)


async def test_a_caller_and_an_orchestrator_say_why_they_cannot_connect(
    tmp_path, ours, callers, closed_port
):
    async with (
        worker() as plain,
        worker(tls=ours.issue("127.0.0.1")) as mutual,
        worker(tls=ours.issue("elsewhere")) as misnamed,
        bare_server(tmp_path / "web", http="127.0.0.1:0") as web,
    ):
        for address, caller, why in [
            (f"127.0.0.1:{closed_port}", "plain", "the connection is refused"),
            (web.http_address, "plain", "speaks HTTP"),
            (plain.address, "known", "does not use TLS"),
            (mutual.address, "plain", "needs TLS or a client certificate"),
            (mutual.address, "anonymous", "needs TLS or a client certificate"),
            (mutual.address, "distrustful", "its certificate is not trusted"),
            (misnamed.address, "known", "does not name this host"),
        ]:
            tls = callers[caller]
            async with AsyncClient(address, "any", tls=tls, connect_timeout=0) as client:
                with pytest.raises(Unavailable, match=why):
                    await client.get_run("any")
            async with service(tmp_path / "data", executors=(address,), executor_tls=tls) as server:
                assert why in (await listed(server.client.executors()))[0].problem


async def test_an_executor_is_not_taken_for_an_orchestrator(ours):
    async with (
        worker(tls=ours.issue("127.0.0.1", mutual=False)) as it,
        AsyncClient(it.address, "any", tls=Tls(ca=str(ours.file))) as client,
    ):
        with pytest.raises(SurefootError, match="not a Surefoot orchestrator"):
            await client.get_run("any")


@pytest.mark.parametrize(
    ("settings", "why"),
    [({"token": EXECUTOR_TOKEN}, "must differ"), ({"lease": 0.06}, "at least 500ms")],
)
async def test_unsafe_terms_for_executors_are_refused(tmp_path, settings, why):
    async with worker() as it:
        with pytest.raises(Refused, match=why):
            await service(tmp_path, it, **settings).__aenter__()
