"""Every method against every redirect and gateway status, by the requests that the server saw."""

import pytest

from tests.services.web import answer, redirect, serving_site

READS = ["GET", "HEAD", "OPTIONS"]
WRITES = ["POST", "PUT", "PATCH", "DELETE", "PURGE"]
SAME = "the same method"

# For a read and for a write: the requests that follow the first, and a failure's effect.
REDIRECTS = {
    300: (([], "possible"), ([], "unknown")),
    301: (([SAME], None), ([], "possible")),
    302: (([SAME], None), (["GET"], None)),
    303: ((["GET"], None), (["GET"], None)),
    304: (([], None), ([], None)),
    305: (([], "possible"), ([], "unknown")),
    307: (([SAME], None), ([SAME], None)),
    308: (([SAME], None), ([SAME], None)),
}
LOST = [499, 502, 504, 520, 522, 524, 527, 598, 599]
REFUSED = [408, 500, 503, 521, 523, 525, 526, 529, 530]
TABLE = (
    REDIRECTS
    | dict.fromkeys(LOST, (([], "unknown"),) * 2)
    | dict.fromkeys(REFUSED, (([], "possible"),) * 2)
)


@pytest.mark.parametrize("method", READS + WRITES)
async def test_every_status(http, site, method):
    for status, outcomes in TABLE.items():
        later, effect = outcomes[method in WRITES]
        if (method, status) == ("HEAD", 303):
            later = [SAME]
        site.requests.clear()
        config = {"url": site.route("/old", redirect("/new", status)), "method": method}
        body = b"x" if method in WRITES else b""
        config |= {"body": "x"} if body else {}
        if effect:
            assert (await http.failure(config)).effect == effect, status
        else:
            assert (await http.output(config))["url"] == site.url + ("/new" if later else "/old")
        expected = [(method, body) if each == SAME else (each, b"") for each in [SAME, *later]]
        assert [(seen.method, seen.body) for seen in site.requests] == expected, status


@pytest.mark.parametrize("method", WRITES)
async def test_a_write_that_is_redirected_to_itself_is_sent_once(http, site, method):
    for status in (301, 302, 303, 307, 308):
        site.requests.clear()
        await http.failure({"url": site.route("/", redirect("/", status)), "method": method})
        assert [seen.method for seen in site.requests].count(method) == 1, status


async def test_a_moved_write_names_the_new_address(http, site):
    url = site.route("/orders", redirect("/v2/orders?key=hunter2", 301))
    failure = await http.failure({"url": url, "method": "POST"})
    assert f"{site.url}/v2/orders" in failure.message and "hunter2" not in failure.message
    assert not failure.retryable


async def test_a_redirect_to_nowhere_is_no_success(http, site):
    failure = await http.failure({"url": site.route("/", answer(status=301)), "method": "PUT"})
    assert failure.details["status"] == 301


async def test_redirects_need_not_be_followed(http, site):
    url = site.route("/a", redirect("/b", 301))
    output = await http.output({"url": url, "method": "POST", "follow_redirects": False})
    assert (output["status"], output["url"], output["headers"]["location"]) == (301, url, "/b")
    assert len(site.requests) == 1


async def test_cookies_follow_redirects_to_their_own_origin(http, site):
    cookies = ["sid=a/b==; Path=/", 'q="a b"', "elsewhere=1; Path=/admin", "old=1; Max-Age=0"]
    headers = [("Location", "/account"), *(("Set-Cookie", each) for each in cookies)]
    async with serving_site() as other:
        url = site.route("/login", answer(status=302, headers=headers))
        site.route("/account", redirect(other.route("/", redirect(f"{site.url}/back"))))
        await http.output({"url": url, "method": "POST", "headers": {"Cookie": "sid=0; mine=1"}})
    account, back = (set(seen.headers["cookie"].split("; ")) for seen in site.requests[1:])
    assert (account, back) == ({"mine=1", "sid=a/b==", 'q="a b"'}, {"sid=a/b==", 'q="a b"'})
    assert "cookie" not in other.requests[0].headers


@pytest.mark.parametrize(("status", "kept"), [(307, True), (302, False)])
async def test_a_writes_conditions_go_where_the_write_goes(http, site, status, kept):
    headers = {"If-Match": '"1"', "Idempotency-Key": "k", "Content-Language": "de"}
    async with serving_site() as other:
        url = site.route("/", redirect(other.url, status))
        await http.output({"url": url, "method": "PUT", "body": "x", "headers": headers})
    assert [name in other.requests[0].headers for name in headers] == [kept] * 3
