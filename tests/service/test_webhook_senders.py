"""Webhooks as real senders deliver them, and what a trigger makes of a delivery."""

import base64
import hmac
import json
import time
from urllib.parse import urlencode

import aiohttp
import pytest

from surefoot import InvalidRequest
from surefoot_server.triggers.deliveries import Delivery
from surefoot_server.triggers.senders import SENDERS
from tests.service.rig import APPROVAL, ECHO, listed
from tests.services.orchestrator import publish

SECRET = "whsec_c2VjcmV0LW9mLXRoZS1ob29rLTAxMjM0"
BEARER = {"Authorization": f"Bearer {SECRET}"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_HOOK", SECRET)


def mac(text, key):
    return hmac.digest(key, text.encode(), "sha256")


def signed(sender, body, number=1, secret=SECRET, age=0):
    """The headers and the query with which that sender delivers."""
    key, now = secret.encode(), int(time.time() - age)
    standard = mac(f"m{number}.{now}.{body}", base64.b64decode(secret.removeprefix("whsec_")))
    headers = {
        "github": {
            "X-Hub-Signature-256": f"sha256={mac(body, key).hex()}",
            "X-GitHub-Delivery": f"d{number}",
        },
        "gitlab": {"X-Gitlab-Token": secret, "Idempotency-Key": f"d{number}"},
        "stripe": {"Stripe-Signature": f"t={now},v1=00,v1={mac(f'{now}.{body}', key).hex()},v0=00"},
        "slack": {
            "X-Slack-Request-Timestamp": str(now),
            "X-Slack-Signature": f"v0={mac(f'v0:{now}:{body}', key).hex()}",
        },
        "shopify": {
            "X-Shopify-Hmac-Sha256": base64.b64encode(mac(body, key)).decode(),
            "X-Shopify-Webhook-Id": f"d{number}",
        },
        "standard": {
            "webhook-id": f"m{number}",
            "webhook-timestamp": str(now),
            "webhook-signature": f"v1,AAAA v1,{base64.b64encode(standard).decode()}",
        },
        "url": {"Idempotency-Key": f"d{number}"},
    }
    return {"headers": headers[sender], "params": {"token": secret} if sender == "url" else {}}


async def hook(client, *steps, **settings):
    trigger = {"webhook": "h", "secret": "HOOK", **settings}
    await publish(client, "it", *steps or [ECHO], triggers=[trigger])


async def post(http, body, headers=BEARER, **options):
    async with http.post("/hooks/h", data=body, headers=headers, **options) as response:
        return response.status, await response.json()


async def test_each_sender_is_verified_and_its_repeats_are_dropped(client, http):
    for sender in filter(None, SENDERS):
        await hook(client, verify=sender)
        first, second = (
            json.dumps({"id": f"{sender}{n}", "event_id": f"e{sender}{n}"}) for n in (1, 2)
        )
        number = len(await listed(client.runs()))
        answers = [
            await post(http, body, **signed(sender, body, number + n))
            for body, n in [(first, 0), (first, 0), (second, 1)]
        ]
        assert [status for status, _ in answers] == [200] * 3, sender
        assert answers[0] == answers[1] != answers[2], sender

        wrong = [signed(sender, first, secret="whsec_b3RoZXI="), {"headers": BEARER}]
        wrong += [signed(sender, second)] * (sender not in ("gitlab", "url"))
        if sender in ("stripe", "slack", "standard"):
            wrong += [signed(sender, first, age=age) for age in (400, -400)]
        assert {(await post(http, first, **options))[0] for options in wrong} == {401}, sender
        assert len(await listed(client.runs())) == number + 2


async def test_the_newer_headers_of_gitlab_and_shopify(client, http):
    def headers(sender, body, number, **options):
        like = signed("standard" if sender == "gitlab" else sender, body, number, **options)
        return {name.removeprefix("X-"): value for name, value in like["headers"].items()}

    for sender in ("gitlab", "shopify"):
        await hook(client, verify=sender)
        answers = [await post(http, "{}", headers(sender, "{}", number)) for number in (1, 1, 2)]
        assert [status for status, _ in answers] == [200] * 3, sender
        assert answers[0] == answers[1] != answers[2], sender
        assert (await post(http, "[]", headers(sender, "{}", 3)))[0] == 401, sender
    await hook(client, verify="gitlab")
    assert (await post(http, "{}", headers("gitlab", "{}", 4, age=400)))[0] == 401


def test_the_example_in_the_standard_webhooks_specification():
    headers = {
        "svix-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "svix-timestamp": "1614265330",
        "svix-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    delivery = Delivery(headers, {}, b'{"test": 2432232314}')
    assert SENDERS["standard"].is_genuine(
        delivery, "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", 1614265330
    )


async def test_a_ping_or_a_challenge_is_answered_and_starts_nothing(client, http):
    for sender, body, extra, expected in [
        ("github", '{"zen": "z"}', {"X-GitHub-Event": "ping"}, {}),
        ("slack", '{"type": "url_verification", "challenge": "c"}', {}, {"challenge": "c"}),
    ]:
        await hook(client, verify=sender)
        assert await post(http, body, signed(sender, body)["headers"] | extra) == (200, expected)
    assert await post(http, "ssl_check=1&token=t", FORM) == (200, {})
    assert (await post(http, "text=ssl_check=1", FORM))[0] == 401
    assert await listed(client.runs()) == []


async def test_a_body_is_any_json_value_or_a_form(client, http):
    await hook(
        client, inputs={"body": "${{ body }}", "query": "${{ query }}"}, respond={"wait": "30s"}
    )
    form = aiohttp.FormData({"a": "é", "b": "2"}, default_to_multipart=True)
    for body, headers, expected in [
        ("[1, 2]", {}, [1, 2]),
        ('"text"', {}, "text"),
        ("a=%C3%A9+b&n=1&n=2&blank=", FORM, {"a": "é b", "n": ["1", "2"], "blank": ""}),
        ('{"from": "curl -d"}', FORM, {"from": "curl -d"}),
        (form, {}, {"a": "é", "b": "2"}),
    ]:
        _, answer = await post(http, body, BEARER | headers, params={"q": "1"})
        assert answer["output"] == {"body": expected, "query": {"q": "1"}}
    assert (await post(http, "a=%FF", BEARER | FORM))[0] == 400

    await hook(client, verify="github", respond={"wait": "30s"})
    wrapped = urlencode({"payload": '{"ref": "main"}'})
    _, answer = await post(http, wrapped, signed("github", wrapped)["headers"] | FORM)
    assert answer["output"] == {"ref": "main"}


async def test_when_filters_before_the_inputs_are_worked_out(client, http):
    await hook(client, when="body.type === 'paid'", inputs={"order": "${{ body.data.id }}"})
    assert await post(http, '{"type": "other"}') == (202, {"ignored": True})
    assert (await post(http, '{"type": "paid"}'))[0] == 400
    _, answer = await post(http, '{"type": "paid", "data": {"id": 7}}')
    assert (await client.wait(answer["run_id"])).output == {"order": 7}
    assert len(await listed(client.runs())) == 1


async def test_a_delivery_sends_an_event_once(client, http):
    waits = [
        {"id": id, "wait_for": {"event": "delivered", "key": "7"}} for id in ("first", "second")
    ]
    send = {"event": "delivered", "key": "${{ body.order }}"}
    await hook(client, *waits, send=send, dedupe="body.n")
    run = await client.start("it")
    assert (await post(http, '{"n": 3}'))[0] == 400
    for n in (1, 1, 2):
        assert await post(http, json.dumps({"order": 7, "n": n})) == (202, {"event": "delivered"})
    assert (await client.wait(run.id)).output == {"order": 7, "n": 2}
    assert len(await listed(client.runs())) == 1


async def test_respond_gives_the_result_or_else_the_usual_answer(client, http):
    await hook(
        client, {"id": "no", "fail": {"code": "declined", "message": "m"}}, respond={"wait": "30s"}
    )
    status, answer = await post(http, "{}")
    assert (status, answer["status"], answer["error"]["code"], answer["output"]) == (
        200,
        "failed",
        "declined",
        None,
    )
    await hook(client, APPROVAL, respond={"wait": "50ms"})
    status, answer = await post(http, "{}")
    assert (status, list(answer)) == (202, ["run_id"])


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"verify": "strip"}, "stripe"),
        ({"send": {"event": "e"}, "inputs": {}}, "starts no run"),
        ({"send": {"event": "e"}, "respond": {"wait": 1}}, "starts no run"),
        ({"when": "inputs.x"}, "inputs"),
        ({"respond": {"wait": "1h"}}, "5m"),
    ],
)
async def test_mistakes_in_a_webhook_are_refused(client, settings, problem):
    with pytest.raises(InvalidRequest) as refused:
        await hook(client, **settings)
    assert problem in str(refused.value.problems)
