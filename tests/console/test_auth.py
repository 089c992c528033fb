"""Who gets in, and which forms are believed."""

import re

import pytest

from surefoot_console import create_app
from surefoot_server.api import authentication
from tests.console.visiting import ASK, run_of

OPEN = {"/sign-in", "/static/{name}", "/approve/{link}"}


async def sign_in(stranger, server, path="/runs"):
    return await stranger.submit(await stranger.get(path), "form", {"token": server.token})


async def test_every_route_but_sign_in_needs_the_token(stranger, server, client):
    run = await run_of(client, ASK)
    routes = [(one.method, one.resource.canonical) for one in create_app("").router.routes()]
    guarded = [(method, path) for method, path in routes if path not in OPEN]
    assert len(guarded) > 10
    cookie = f"surefoot_{server.url.rpartition(':')[2]}=9999999999.a.{'0' * 64}"
    for method, path in guarded:
        path = path.format(id=run.id, name="flow", action="cancel")
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": cookie}):
            answer = await stranger.request(method, path, headers=headers)
            assert (answer.status, answer.text("h1")) == (401, "Sign in to Surefoot"), path
    assert [one.status async for one in client.runs()] == ["waiting"]
    for path in ("/sign-in", "/static/base.css", "/healthz"):
        assert (await stranger.get(path)).status == 200


async def test_signing_in_leads_to_the_page_that_was_asked_for(stranger, server):
    form = await stranger.get("/runs?status=failed")
    wrong = await stranger.submit(form, "form", {"token": "wröng"})
    assert (wrong.status, wrong.text("[role=alert]")) == (
        401,
        "That is not a token of this server, or it has ended.",
    )
    page = await stranger.submit(wrong, "form", {"token": server.token + "\n"})
    assert (page.status, page.path) == (200, "/runs?status=failed")
    assert (await stranger.get("/metrics")).status == 401

    await stranger.submit(page, ".masthead form")
    assert (await stranger.get("/runs")).status == 401


@pytest.mark.parametrize("target", ["//a.invalid", "/\\a.invalid", "http://a.invalid", "/\t/a"])
async def test_signing_in_never_leads_to_another_site(stranger, server, target):
    form = {"token": server.token, "next": target}
    answer = await stranger.post("/sign-in", form, allow_redirects=False)
    assert answer.headers["Location"] == "/"


async def test_the_cookie_is_not_the_token_and_expires(stranger, server, monkeypatch):
    answer = await stranger.post("/sign-in", {"token": server.token}, allow_redirects=False)
    cookie = answer.headers["Set-Cookie"]
    assert server.token not in cookie and "HttpOnly" in cookie and "SameSite=Lax" in cookie

    session = {"Authorization": f"Bearer {cookie.partition(';')[0].partition('=')[2]}"}
    assert (await stranger.get("/metrics", headers=session)).status == 401
    answer = await stranger.post("/surefoot.v1.Orchestrator/WhoAmI", {}, headers=session)
    assert answer.status == 401

    monkeypatch.setattr(authentication, "SESSION_SECONDS", -1)
    answer = await stranger.post("/sign-in", {"token": server.token}, allow_redirects=False)
    expired = answer.headers["Set-Cookie"].partition(";")[0]
    assert (await stranger.get("/runs", headers={"Cookie": expired})).status == 401


@pytest.mark.parametrize(
    ("typed", "headers"),
    [
        ({"key": ""}, {}),
        ({"key": "0" * 64}, {"Sec-Fetch-Site": "same-origin"}),
        ({}, {"Sec-Fetch-Site": "cross-site"}),
        ({}, {"Sec-Fetch-Site": "same-site"}),
        ({}, {"Origin": "http://a.invalid"}),
        ({}, {"Origin": "null"}),
    ],
)
async def test_a_form_from_elsewhere_does_nothing(stranger, server, client, typed, headers):
    run = await run_of(client, ASK)
    page = await sign_in(stranger, server, f"/runs/{run.id}")
    assert (await stranger.submit(page, "#cancel", typed, headers=headers)).status == 403
    assert not (await client.get_run(run.id)).cancelling
    await stranger.submit(page, "#cancel", headers={"Origin": server.url})
    assert (await client.wait(run.id)).status == "cancelled"


async def test_the_console_acts_as_the_token_that_signed_in(stranger, server, client):
    run = await run_of(client, ASK)
    viewer, ops = [await client.create_token(it, it) for it in ("viewer", "operator")]
    as_viewer = {"Authorization": f"Bearer {viewer.token}"}
    assert (await stranger.get(f"/runs/{run.id}", headers=as_viewer)).status == 200
    assert (await stranger.post(f"/runs/{run.id}/cancel", {}, headers=as_viewer)).status == 403

    await stranger.submit(await sign_in(stranger, ops, f"/runs/{run.id}"), "#cancel")
    entry = await anext(client.audit())
    assert (entry.by, entry.action) == ("operator", "cancel")
    await client.revoke_token("operator")
    await client.create_token("operator", "operator")
    assert (await stranger.get("/runs")).status == 401


async def test_pages_allow_nothing_inline_and_nothing_from_elsewhere(visitor):
    for path in ("/runs", "/runs/none", "/sign-in"):
        page = await visitor.get(path)
        policy = page.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'") and "frame-ancestors 'none'" in policy
        assert set(re.findall(r" (\S+?)(?:;|$)", policy)) == {"'none'", "'self'"}
        assert page.headers["Cache-Control"] == "no-store"
    assert (await visitor.get("/static/..%2Fapp.py")).status == 404


async def test_a_form_that_is_not_in_its_encoding_is_refused(stranger):
    answer = await stranger.post("/sign-in", {"token": "x"}, headers={"Content-Encoding": "gzip"})
    assert (answer.status, "cannot be read" in answer.body) == (400, True)
