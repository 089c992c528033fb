import signal

import grpc
import pytest
import trustme

from surefoot import transport
from surefoot.transport import Tls
from surefoot_executors.kit import Kind, Settings, serving
from tests.executors.kit.caller import TOKEN, calling, output
from tests.executors.kit.test_process import WAITS_FOR_A_FILE

ECHO = Kind("echo", lambda config, attempt: attempt.inputs)


@pytest.mark.parametrize("address", ["127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "localhost:1"])
def test_loopback(address):
    assert transport.is_loopback(address)


@pytest.mark.parametrize(
    "address", ["0.0.0.0:1", "[::]:1", "localhost.example:1", "127.0.0.1.example:1", ":1"]
)
def test_no_token_goes_in_clear_beyond_loopback(address):
    for open_channel in (transport.open_channel, transport.open_sync_channel):
        with pytest.raises(ValueError, match="without TLS"):
            open_channel(address, None, insecure=False)


def test_has_token():
    assert transport.has_token(transport.bearer("a"), "a")
    for metadata in (None, transport.bearer("é"), [("authorization", "Basic a")]):
        assert not transport.has_token(metadata, "a")
    assert not transport.has_token(transport.bearer(""), "")


async def test_a_port_is_never_shared(serve_kinds):
    first = await serve_kinds(ECHO)
    with pytest.raises(ValueError, match="in use"):
        await serve_kinds(ECHO, listen=first.address)


async def test_large_messages_pass_and_proxies_are_ignored(serve_kinds, monkeypatch):
    not_a_proxy = await serve_kinds(ECHO)
    monkeypatch.setenv("http_proxy", f"http://{not_a_proxy.address}")
    monkeypatch.setenv("no_proxy", "")
    inputs = {"text": "x" * 10**7}
    assert output(await (await serve_kinds(ECHO)).run(inputs=inputs)) == inputs


async def test_mutual_tls_needs_the_callers_certificate(tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    tls = Tls(tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(tls.cert)
    issued.private_key_pem.write_to_path(tls.key)
    authority.cert_pem.write_to_path(tls.ca)
    async with serving([ECHO], Settings(token=TOKEN, tls=tls)) as address:
        async with calling(address, tls) as caller:
            assert output(await caller.run()) == {}
        for lesser in (Tls(ca=tls.ca), None):
            with pytest.raises(grpc.aio.AioRpcError, match="UNAVAILABLE"):
                async with calling(address, lesser):
                    pass


async def test_a_frozen_peer_is_noticed(start_executor, tmp_path):
    process, address = start_executor("-c", WAITS_FOR_A_FILE)
    async with calling(address) as caller:
        request = caller.request({"file": str(tmp_path / "never")})
        call = caller.execute(request)
        await caller.first_line(request)
        process.send_signal(signal.SIGSTOP)
        assert await call.code() == grpc.StatusCode.UNAVAILABLE
