"""Client credentials, against a stand-in for a token server."""

import asyncio
import base64
from urllib.parse import parse_qsl

import pytest

from tests.services.web import answer, answer_json, redirect, stall

FAILED = "http_request_failed"


def tokens(site, **more):
    async def handler(request):
        return await answer_json({"access_token": f"token/no{len(asked(site))}", **more})(request)

    return site.route("/token", handler)


def asked(site):
    return [seen for seen in site.requests if seen.target == "/token"]


def used(site):
    return [seen.headers["authorization"] for seen in site.requests if seen.target == "/api"]


@pytest.fixture
def config(site, request):
    oauth2 = {"token_url": tokens(site), "client_id": "a:b", "client_secret": "hunter2+"}
    oauth2 |= {"scope": ["read", "write"], "audience": request.node.name}  # A token for each test.
    return {"url": f"{site.url}/api", "method": "POST", "auth": {"oauth2": oauth2}}


async def test_steps_share_a_token(http, site, config):
    tokens(site, expires_in="3600")
    await asyncio.gather(*(http.output(config) for _ in range(5)))
    (seen,) = asked(site)
    form = dict(parse_qsl(seen.body.decode()))
    assert (form["grant_type"], form["scope"]) == ("client_credentials", "read write")
    assert base64.b64decode(seen.headers["authorization"][6:]) == b"a%3Ab:hunter2%2B"
    assert used(site) == ["Bearer token/no1"] * 5


async def test_another_secret_does_not_get_the_token(http, site, config):
    await http.output(config)
    config["auth"]["oauth2"]["client_secret"] = "other"
    await http.output(config)
    assert used(site) == ["Bearer token/no1", "Bearer token/no2"]


async def test_an_expired_token_is_renewed(http, site, config):
    tokens(site, expires_in=0)
    for _ in range(2):
        await http.output(config)
    assert used(site) == ["Bearer token/no1", "Bearer token/no2"]


async def test_a_401_drops_the_token(http, site, config):
    site.route("/api", answer("token/no1 has expired", status=401))
    failure = await http.failure(config)
    assert failure.verdict == (FAILED, "none", "retryable")
    assert failure.details == {"status": 401, "body": "*** has expired"}
    site.route("/api", answer())
    await http.output(config)
    assert used(site) == ["Bearer token/no1", "Bearer token/no2"]


async def test_a_401_after_a_write_is_not_without_effect(http, site, config):
    site.route("/api", redirect(site.route("/result", answer(status=401)), 303))
    assert (await http.failure(config)).effect == "unknown"


async def test_an_echoed_token_is_not_shown(http, site, config):
    echo = answer(r'["token\/no1"]', "application/json", headers=[("X-Seen", "token/no1")])
    site.route("/api", redirect(site.route("/echo", echo) + "?t=token%2Fno1"))
    output = await http.output(config)
    assert output["body"] == ["***"] and "no1" not in str(output)


async def test_a_server_that_wants_the_login_in_the_form(http, site, config):
    async def handler(request):
        if "authorization" in request.headers:
            return await answer_json({"error": "invalid_client"}, status=401)(request)
        return await answer_json({"access_token": "t"})(request)

    site.route("/token", handler)
    await http.output(config)
    assert dict(parse_qsl(asked(site)[1].body.decode()))["client_secret"] == "hunter2+"
    assert used(site) == ["Bearer t"]


@pytest.mark.parametrize(
    ("handler", "cause", "retry"),
    [
        (answer_json({"error": "invalid_scope"}, status=400), "invalid_scope", "final"),
        (answer(status=504), "504", "retryable"),
        (answer("<html>"), "no access_token", "final"),
        (redirect("/api", 307), "307", "final"),
    ],
)
async def test_without_a_token_nothing_is_sent(http, site, config, handler, cause, retry):
    site.route("/token", handler)
    failure = await http.failure(config)
    assert failure.verdict == (FAILED, "none", retry)
    assert cause in failure.message and "hunter2" not in failure.message
    assert used(site) == []


async def test_a_stop_while_asking_for_a_token_had_no_effect(http, site, config):
    site.route("/token", stall)
    attempt = asyncio.create_task(http.failure(config))
    await site.asked.wait()
    await http.cancel()
    assert (await attempt).effect == "none"
