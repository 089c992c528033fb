"""What a failure says about the request, beside what the server saw."""

import asyncio
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from surefoot.v1 import executor_pb2 as pb
from tests.services.certificates import server_tls
from tests.services.proxy import proxy_to
from tests.services.web import (
    answer,
    answer_json,
    drop,
    drop_in_body,
    endless,
    redirect,
    serving_site,
    stall,
)

FAILED = "http_request_failed"


@pytest.mark.parametrize(
    ("status", "effect", "retry"),
    [
        (400, "possible", "final"),
        (408, "possible", "retryable"),
        (429, "possible", "retryable"),
        (500, "possible", "retryable"),
        (501, "possible", "final"),
        (502, "unknown", "retryable"),
        (503, "possible", "retryable"),
        (504, "unknown", "retryable"),
    ],
)
async def test_an_error_status(http, site, status, effect, retry):
    url = site.route("/hunter2", answer_json({"why": "no"}, status=status))
    failure = await http.failure({"url": url.replace("//", "//me:hunter2@") + "?key=hunter2"})
    assert failure.verdict == (FAILED, effect, retry)
    assert failure.details == {"status": status, "body": {"why": "no"}}
    assert str(status) in failure.message and "hunter2" not in failure.message


async def test_retry_after(http, site):
    async def wait_for(value):
        url = site.route("/", answer(status=429, headers=[("Retry-After", value)]))
        return (await http.failure({"url": url})).retry_after

    in_an_hour = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert await wait_for("120") == 120
    assert await wait_for(in_an_hour) == pytest.approx(3600, abs=60)
    assert await wait_for("Sun Nov  6 08:49:37 1994") == 0
    assert await wait_for("soon") is None


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"Retry-After": "1.5"}, 1.5),
        ({"Retry-After": "30s"}, 30),
        ({"Retry-After": "30, 30"}, 30),
        ({"Retry-After": "2", "Retry-After-Ms": "1250"}, 1.25),
        ({"Retry-After": "Wed, 01 Jan 2020 00:01:00 GMT"}, 60),
        ({"Retry-After": "2020-01-01T01:01:00+01:00"}, 60),
        ({"Retry-After": "1577836860"}, 60),
        ({"Retry-After": "1577836860000"}, 60),
        ({"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1577836860"}, 60),
        ({"X-RateLimit-Remaining": "7", "X-RateLimit-Reset": "1577836860"}, None),
        ({"Retry-After": "-1"}, None),
    ],
)
async def test_a_wait_as_services_write_it(http, site, headers, wait):
    headers = [("Date", "Wed, 01 Jan 2020 00:00:00 GMT"), *headers.items()]
    failure = await http.failure({"url": site.route("/", answer(status=403, headers=headers))})
    assert (failure.retry_after, failure.retryable) == (wait, wait is not None)


async def test_a_refused_connection_had_no_effect(http, closed_port):
    failure = await http.failure({"url": f"http://127.0.0.1:{closed_port}", "method": "POST"})
    assert failure.verdict == (FAILED, "none", "retryable")
    assert "refused" in failure.message


async def test_a_break_in_the_handshake_had_no_effect(http):
    async with serving_site(server_tls()) as site, proxy_to(site.port) as proxy:
        config = {"url": f"https://127.0.0.1:{proxy.port}", "method": "POST"}
        proxy.cut_after(b"\x16\x03")
        assert (await http.failure(config)).verdict == (FAILED, "none", "retryable")
        proxy.stall_after(b"\x16\x03")
        assert (await http.failure(config, timeout=0.2)).verdict == ("timeout", "none", "retryable")
        untrusted = await http.failure(config)
    assert untrusted.verdict == (FAILED, "none", "final")
    assert "certificate" in untrusted.message
    assert site.requests == []


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST"])
@pytest.mark.parametrize("fault", [drop, drop_in_body])
async def test_a_break_after_sending_is_unknown_and_not_resent(http, site, method, fault):
    await http.output({"url": site.url})  # Libraries resend most readily on a reused connection.
    failure = await http.failure({"url": site.route("/x", fault) + "?hunter2", "method": method})
    assert failure.verdict == (FAILED, "unknown", "retryable")
    assert "hunter2" not in failure.message
    assert len(site.requests) == 2


async def test_a_cancel_after_sending_is_unknown(http, site):
    attempt = asyncio.create_task(http.failure({"url": site.route("/", stall), "method": "POST"}))
    await site.asked.wait()
    await http.cancel()
    assert (await attempt).verdict == ("cancelled", "unknown", "final")
    assert len(site.requests) == 1


async def test_the_timeout_covers_a_dripping_body(http, site):
    failure = await http.failure({"url": site.route("/", endless(b"x", pause=0.01))}, timeout=0.5)
    assert failure.verdict == ("timeout", "unknown", "retryable")


async def test_a_write_never_uses_a_connection_that_may_be_stale(http, site):
    for method in ("GET", "POST", "POST", "PUT"):
        await http.output({"url": site.url, "method": method})
    assert len({seen.client_port for seen in site.requests}) == 4


async def test_an_idempotent_write_shares_a_connection_and_is_still_not_resent(http, site):
    for url in (site.url, site.url, site.route("/x", drop)):
        last = await http.attempt({"url": url, "method": "PUT"}, idempotent=True)
    assert last.failure.effect == pb.EFFECT_UNKNOWN
    assert [seen.client_port for seen in site.requests] == [site.requests[0].client_port] * 3


@pytest.mark.parametrize(("method", "effect"), [("POST", "unknown"), ("GET", "possible")])
async def test_the_effect_covers_the_chain_of_redirects(http, site, closed_port, method, effect):
    missing = site.route("/missing", answer(status=404))
    for location in (missing, f"http://127.0.0.1:{closed_port}", "ftp://127.0.0.1/", "/start"):
        url = site.route("/start", redirect(location, 303))
        failure = await http.failure({"url": url, "method": method})
        assert (failure.code, failure.effect) == (FAILED, effect)
    assert "more than 10 times" in failure.message


@pytest.mark.parametrize(
    ("body", "proxy_status", "effect"),
    [
        ("reset before headers. reset reason: connection termination", "", "unknown"),
        ("reset before headers. reset reason: connection failure", "", "possible"),
        ("Error 503 first byte timeout", "", "unknown"),
        ("", "cdn; error=http_response_incomplete", "unknown"),
        ("", "cdn; error=destination_unavailable", "possible"),
    ],
)
async def test_a_gateway_that_says_503_for_a_lost_answer(http, site, body, proxy_status, effect):
    url = site.route("/", answer(body, status=503, headers=[("Proxy-Status", proxy_status)]))
    assert (await http.failure({"url": url, "method": "POST"})).effect == effect
