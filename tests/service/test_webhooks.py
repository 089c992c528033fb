import asyncio
import gzip
import hmac
import io

import aiohttp
import pytest

from surefoot import Conflict, InvalidRequest
from tests.service.rig import ECHO, listed, loop, service
from tests.services.orchestrator import publish

SECRET = "the-hooks-own"
BEARER = {"Authorization": f"Bearer {SECRET}"}
HOOK = {"webhook": "paid", "secret": "${{ secrets.HOOK }}"}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_HOOK", SECRET)


async def deliver(http, body=b"{}", headers=BEARER, name="paid"):
    async with http.post(f"/hooks/{name}", data=io.BytesIO(body), headers=headers) as response:
        answer = await response.json()
    return response.status, answer.get("run_id") or answer["problems"][0]


def signature(body, secret=SECRET):
    return hmac.new(secret.encode(), body, "sha256").hexdigest()


async def test_the_body_is_the_inputs_less_what_is_not_declared(client, http):
    inputs = {"order": {"type": "integer"}, "note": {"default": "none"}}
    await publish(client, "it", ECHO, triggers=[HOOK], inputs=inputs)
    status, run_id = await deliver(http, b'{"order": 9007199254740993, "other": 1}')
    run = await client.wait(run_id)
    assert (status, run.started_by) == (202, "webhook")
    assert run.output == {"order": 9007199254740993, "note": "none"}


@pytest.mark.parametrize("header", ["X-Signature-256", "X-Hub-Signature-256", "X-Signature"])
async def test_a_signature_proves_the_very_body(client, http, header):
    await publish(client, "it", ECHO, triggers=[HOOK])
    body = b'{"a": 1}'
    for given, status in [
        (signature(body), 202),
        (f"sha256={signature(body).upper()}", 202),
        (signature(body + b" "), 401),
        (signature(body, "another"), 401),
        ("sha256=", 401),
        ("é", 401),
    ]:
        assert (await deliver(http, body, {header: given}))[0] == status, given
    assert len(await listed(client.runs())) == 2


async def test_the_apis_token_or_a_missing_secret_opens_no_hook(server, client, http):
    hooks = [HOOK, {"webhook": "unset", "secret": "${{ secrets.ABSENT }}"}]
    await publish(client, "it", ECHO, triggers=hooks)
    assert (await deliver(http, headers={"Authorization": f"Bearer {server.token}"}))[0] == 401
    for headers in (BEARER, {"Authorization": "Bearer "}, {"X-Signature": signature(b"{}", "")}):
        assert (await deliver(http, headers=headers, name="unset"))[0] == 401


async def test_deliveries_with_one_key_give_one_run_even_across_a_restart(tmp_path):
    found = []
    for _ in range(2):
        async with (
            service(tmp_path, http="127.0.0.1:0") as server,
            aiohttp.ClientSession(f"http://{server.http_address}") as http,
        ):
            await publish(server.client, "it", ECHO, triggers=[HOOK])
            keyed = (BEARER | {"Idempotency-Key": key} for key in "aaab")
            found.append(await asyncio.gather(*(deliver(http, headers=each) for each in keyed)))
            assert len(await listed(server.client.runs())) == 2
    assert found[0] == found[1]
    assert found[0][0] == found[0][1] == found[0][2] != found[0][3]


async def test_deliveries_with_one_dedupe_value_give_one_run(client, http):
    await publish(client, "it", ECHO, triggers=[HOOK | {"dedupe": "body.event"}], inputs={})
    bodies = [b'{"event": 1}', b'{"event": 1, "try": 2}', b'{"event": "1"}']
    first, again, other = [await deliver(http, body) for body in bodies]
    assert first == again != other
    for body in (b"{}", b'{"event": null}', b'{"event": ""}'):
        status, problem = await deliver(http, body)
        assert (status, problem["code"]) == (400, "invalid_input")


async def test_a_key_is_remembered_when_dedupe_found_the_run(client, http):
    await publish(client, "it", ECHO, triggers=[HOOK | {"dedupe": "body.event"}])
    first, keyed = await deliver(http, b'{"event": 1}'), BEARER | {"Idempotency-Key": "k"}
    assert await deliver(http, b'{"event": 1}', keyed) == first
    assert await deliver(http, b'{"event": 2}', keyed) == first


async def test_a_bad_delivery_is_told_why_and_starts_nothing(client, http):
    await publish(client, "it", ECHO, triggers=[HOOK], inputs={"order": {"type": "integer"}})
    zipped = BEARER | {"Content-Encoding": "gzip"}
    for body, headers, expected, why in [
        (b"order=1", BEARER, 400, "not valid JSON"),
        (b"\xff\xfe", BEARER, 400, "not valid JSON"),
        (b"[]", BEARER, 400, "object"),
        (b"", BEARER, 400, "order"),
        (b'{"order": "\\ud800 the-hooks-own"}', BEARER, 400, "order"),
        (b"[" * 300 + b"]" * 300, BEARER, 413, "200 levels"),
        (b" " * (2**25 + 1), BEARER, 413, "32 MiB"),
        (gzip.compress(b" " * 2**26, 1), zipped, 413, "32 MiB"),
        (b"not gzip at all", zipped, 400, "cannot be read"),
    ]:
        status, problem = await deliver(http, body, headers)
        assert (status, why in problem["message"]) == (expected, True), (body[:20], problem)
        assert SECRET not in str(problem)
    assert await listed(client.runs()) == []


async def test_a_hook_belongs_to_the_latest_version_of_one_flow(client, http):
    assert (await deliver(http))[0] == 404
    await publish(client, "first", ECHO, triggers=[HOOK])
    with pytest.raises(InvalidRequest, match="already starts flow 'first'"):
        await publish(client, "second", ECHO, triggers=[HOOK])
    await publish(client, "first", ECHO)
    assert (await deliver(http))[0] == 404
    await publish(client, "second", ECHO, triggers=[HOOK])
    assert (await client.wait((await deliver(http))[1])).flow == "second"


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Encoding: gzip\r\nContent-Length: 8\r\n\r\nnot gzip",
        b"Transfer-Encoding: chunked\r\n\r\nno size\r\n",
        b"Authorization : Bearer a-token\r\n\r\n",
        b"Long: " + b"x" * 10_000 + b"\r\n\r\n",
    ],
    ids=["gzip", "chunks", "header", "long"],
)
async def test_a_malformed_request_is_not_logged_as_a_fault(server, client, caplog, rest):
    await publish(client, "it", ECHO, triggers=[HOOK])
    reader, writer = await asyncio.open_connection(*server.http_address.split(":"))
    writer.write(b"POST /hooks/paid HTTP/1.1\r\nHost: it\r\n" + rest)
    assert (await reader.read()).split()[1] == b"400"
    writer.close()
    assert [record for record in caplog.records if record.exc_info] == []


async def test_a_subflow_that_no_longer_fits_is_not_the_senders_fault(client, http):
    await publish(client, "it", loop(1, {"id": "call", "flow": "child"}), triggers=[HOOK])
    await publish(client, "child", ECHO | {"wait_after": "1h"})
    status, problem = await deliver(http)
    assert (status, problem["code"]) == (409, "long_wait_in_loop")
    with pytest.raises(Conflict):
        await client.start("it")
