"""The order example, run for real: from the signed webhook to the carrier's callback."""

import asyncio
import hmac
import json
import re
import time
from pathlib import Path

import aiohttp

from tests.services.orchestrator import orchestrator
from tests.services.polling import eventually
from tests.services.smtp import mail_server  # noqa: F401
from tests.services.web import answer, answer_json, drop, site  # noqa: F401

FLOW = Path(__file__).parents[2] / "examples/order/flow.yaml"
SECRET = "whsec_of_this_test"


async def check_out(http, order, customer, cents):
    session = {"client_reference_id": order, "customer": customer, "amount_total": cents}
    event = {"id": f"evt_{order}", "type": "checkout.session.completed"}
    body, now = json.dumps(event | {"data": {"object": session}}), int(time.time())
    signature = hmac.new(SECRET.encode(), f"{now}.{body}".encode(), "sha256").hexdigest()
    headers = {"Stripe-Signature": f"t={now},v1={signature}", "Content-Type": "application/json"}
    async with http.post("/hooks/checkout", data=body, headers=headers) as response:
        return (await response.json())["run_id"]


async def deliver(http, order):
    body, headers = {"order": order, "signed_by": "Kim"}, {"Authorization": f"Bearer {SECRET}"}
    async with http.post("/hooks/carrier", json=body, headers=headers):
        pass


async def test_one_order_is_delivered_and_the_customers_next_is_taken_back(
    tmp_path,
    monkeypatch,
    site,  # noqa: F811
    mail_server,  # noqa: F811
):
    for name in ("stock", "payments", "carrier"):
        monkeypatch.setenv(f"SUREFOOT_VAR_{name}", site.url)
    for name in ("STRIPE_HOOK", "CARRIER_HOOK", "PAYMENTS_KEY"):
        monkeypatch.setenv(f"SUREFOOT_SECRET_{name}", SECRET)
    monkeypatch.setenv("SUREFOOT_SECRET_SMTP", mail_server.url)
    site.route("/charges/A1", drop)
    site.route("/balances/A1", answer_json({"paid": True}))
    site.route("/parcels/A2", answer("No such street", status=422))

    async with (
        orchestrator(tmp_path, local_executors=True, http="127.0.0.1:0", grace=0.1) as server,
        aiohttp.ClientSession(f"http://{server.http_address}", raise_for_status=True) as http,
    ):
        client = server.client
        await client.publish(FLOW)
        large = await check_out(http, "A1", "kim", 90000)
        small = await check_out(http, "A2", "kim", 4200)
        assert await check_out(http, "A1", "kim", 90000) == large

        [mail] = await eventually(lambda: mail_server.mails)
        text = mail.message.get_content()
        assert "Accept order A1 of 90000 cents?" in text
        assert site.requests == []
        await client.answer_approval(re.search(r"http\S+", text)[0], by="Ada")

        async def waits_for_the_carrier():
            return any(wait.reason == "event" for wait in (await client.get_run(large)).waits)

        await eventually(waits_for_the_carrier)
        assert (await client.get_run(small)).status == "queued"
        await deliver(http, "A1")
        first, second = await asyncio.gather(client.wait(large), client.wait(small))

    assert (first.status, first.output) == ("success", {"signed_by": "Kim"})
    assert (second.status, second.error.step_id) == ("failed", "ship")
    assert [f"{seen.method} {seen.target}" for seen in site.requests] == [
        "POST /reservations/A1",
        "POST /charges/A1",
        "GET /balances/A1",
        "POST /parcels/A1",
        "POST /reservations/A2",
        "POST /charges/A2",
        "POST /parcels/A2",
        "POST /refunds/A2",
        "DELETE /reservations/A2",
    ]
    assert site.requests[1].json() == {"customer": "kim", "cents": 90000}
    assert len(mail_server.mails) == 1
