"""What the server receives."""

from email import message_from_bytes, policy
from ipaddress import ip_network

import pytest

from surefoot.exact_json import number
from surefoot_executors.http import KIND
from surefoot_executors.http.guard import is_denied
from surefoot_executors.kit import Attempt
from tests.services.executor import executor_of
from tests.services.web import answer, redirect, serving_site


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("", "/"),
        ("/a%2Fb/%2E%2E/%7e?sig=a%2Bb%3D&x=%2f", "/a%2Fb/%2E%2E/%7e?sig=a%2Bb%3D&x=%2f"),
        ("/é f?q=100%#top", "/%C3%A9%20f?q=100%25"),
        ("/a//b\n", "/a//b"),
    ],
)
async def test_a_url_is_escaped_once(http, site, written, sent):
    await http.output({"url": site.url + written})
    assert site.requests[0].target == sent


async def test_query_values_are_added_as_text(http, site):
    query = {"q": "a&b=c d+%41", "n": 1.5, "on": True, "id": [1, 2**70], "unset": None}
    await http.output({"url": f"{site.url}/?first=%2F", "query": query})
    expected = f"/?first=%2F&q=a%26b%3Dc%20d%2B%2541&n=1.5&on=true&id=1&id={2**70}"
    assert site.requests[0].target == expected


@pytest.mark.parametrize(
    ("config", "content_type", "body"),
    [
        ({"json": {"b": "é", "a": 1}}, "application/json", '{"b":"é","a":1}'.encode()),
        ({"json": None}, "application/json", b"null"),
        ({"form": {"a": [1, False]}}, "application/x-www-form-urlencoded", b"a=1&a=false"),
        ({"body": "é"}, "text/plain; charset=utf-8", "é".encode()),
        ({"body": {"base64": "AP\n8="}}, "application/octet-stream", b"\0\xff"),
        ({"body": "<a/>", "headers": {"Content-Type": "text/xml"}}, "text/xml", b"<a/>"),
        (
            {"body": "éé", "headers": {"Content-Length": 2}},
            "text/plain; charset=utf-8",
            "éé".encode(),
        ),
    ],
)
async def test_bodies(http, site, config, content_type, body):
    await http.output({"url": site.url, "method": "post", **config})
    (seen,) = site.requests
    assert (seen.method, seen.headers["content-type"], seen.body) == ("POST", content_type, body)


@pytest.mark.parametrize(
    ("config", "content_type", "body"),
    [
        ({"body": "é€"}, "text/csv; charset=windows-1252", b"\xe9\x80"),
        ({"body": "①"}, "text/csv; charset=Windows-31J", b"\x87@"),
        ({"body": "<?xml encoding='latin1'?>é"}, "text/xml", b"<?xml encoding='latin1'?>\xe9"),
        ({"form": {"a": "é"}}, "application/x-www-form-urlencoded; charset=latin1", b"a=%E9"),
    ],
)
async def test_text_is_sent_in_the_charset_that_it_names(http, site, config, content_type, body):
    headers = {"Content-Type": content_type}
    await http.output({"url": site.url, "method": "POST", "headers": headers, **config})
    assert site.requests[0].body == body


async def test_numbers_are_sent_with_their_digits(http, site):
    fields = {"n": number("10.50")}
    config = {"url": site.url, "method": "POST", "query": fields, "headers": fields}
    for body in ("json", "form", "multipart"):
        await KIND.run(KIND.check(config | {body: fields}), Attempt())
        seen = site.requests[-1]
        assert (seen.target, seen.headers["n"]) == ("/?n=10.50", "10.50")
        assert b"10.50" in seen.body


async def test_multipart(http, site):
    parts = {
        "title": "é",
        "unset": None,
        "file": [
            {"filename": 'a"\r\nX: 報.pdf', "base64": "AP8NCg=="},
            {"filename": "b\\", "content_type": "text/csv; charset=latin1", "text": "é"},
        ],
        "meta": {"content_type": "application/json", "text": "{}"},
    }
    headers = {"Content-Type": "multipart/form-data"}
    await http.output({"url": site.url, "method": "POST", "multipart": parts, "headers": headers})
    (seen,) = site.requests
    head = f"Content-Type: {seen.headers['content-type']}\r\n\r\n".encode()
    assert [
        (
            part["content-disposition"].params["name"],
            part.get_filename(),
            part.get_content_type(),
            part.get_payload(decode=True),
        )
        for part in message_from_bytes(head + seen.body, policy=policy.HTTP).iter_parts()
    ] == [
        ("title", None, "text/plain", "é".encode()),
        ("file", "a%22%0D%0AX: 報.pdf", "application/pdf", b"\0\xff\r\n"),
        ("file", "b\\", "text/csv", b"\xe9"),
        ("meta", None, "application/json", b"{}"),
    ]


async def test_a_null_header_is_left_out(http, site):
    unwanted = dict.fromkeys(["Content-Type", "User-Agent", "Accept", "Accept-Encoding"])
    await http.output({"url": site.url, "method": "PUT", "body": "x", "headers": unwanted})
    await http.output({"url": site.url, "method": "POST"})
    assert not any(name in site.requests[0].headers for name in unwanted)
    assert "content-type" not in site.requests[1].headers


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("/orders?page=2", "/orders?page=2&n=1"),
        ("?page=%2F", "/v1/items?page=%2F&n=1"),
        ("", "/v1/items?page=1&n=1"),
        ("@other", "/v1/@other?n=1"),
        ("{url}/next", "/next?n=1"),
    ],
)
async def test_a_link_is_resolved_against_base_url(http, site, link, target):
    base = site.url.replace("//", "//me:pw@") + "/v1/items?page=1"
    config = {"base_url": base, "url": link.format(url=site.url), "query": {"n": 1}}
    assert (await http.output(config))["url"] == site.url + target
    assert site.requests[0].headers["authorization"] == "Basic bWU6cHc="


async def test_a_relative_link_or_redirect_keeps_the_escapes_of_its_base(http, site):
    folder = site.url + "/group%2Fproject/a%20b%3F/"
    assert (await http.output({"base_url": folder + "old", "url": "new"}))["url"] == folder + "new"
    site.route("/group/project/a b?/old", redirect("new"))
    assert (await http.output({"url": folder + "old"}))["url"] == folder + "new"


async def test_a_link_cannot_leave_base_url(http, site):
    async with serving_site() as other:
        for link in (other.url, other.url.removeprefix("http:")):
            failure = await http.failure({"base_url": site.url, "url": link})
            assert failure.effect == "none" and "away from base_url" in failure.message
    assert site.requests == other.requests == []


async def test_headers_and_trace_context(http, site):
    await http.output({"url": site.url, "headers": {"X-N": 3, "X-On": False}}, traceparent="00-1")
    headers = site.requests[0].headers
    assert (headers["x-n"], headers["x-on"], headers["traceparent"]) == ("3", "false", "00-1")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"headers": {"X-Key": "hunter2\r\nX-Other: 1"}}, "line break"),
        ({"headers": {"X Key": "1"}}, "not a header name"),
        ({"method": "GET /"}, "method"),
        ({"charset": "unicode_escape"}, "not an encoding"),
        ({"body": "€", "headers": {"Content-Type": "text/csv; charset=latin1"}}, "charset lacks"),
        ({"query": {"q": "\ud800"}}, "charset lacks"),
        ({"multipart": {"f": {"filename": "a"}}}, "either text or base64"),
        ({"json": None, "body": "x"}, "only one of"),
        ({"body": {"base64": "data:AAAA"}}, "base64"),
        ({"query": {"q": [1, None]}}, "query.q.1: Input should be a valid string, or"),
        ({"body": {"id": 1}}, "as `json`"),
        ({"query": {"q": {"id": 1}}}, "query.q: Input should be a valid string, or a valid bool"),
    ],
)
async def test_a_bad_config_sends_nothing(http, site, config, cause):
    failure = await http.failure({"url": site.url, **config})
    assert failure.verdict == ("invalid_config", "none", "final")
    assert cause in failure.message and "hunter2" not in failure.message
    assert site.requests == []


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("127.0.0.1/?key=hunter2", "http://"),
        ("/hunter2", "base_url"),
        ("ftp://127.0.0.1/hunter2", "http://"),
        ("http:///hunter2", "host"),
        ("http://me:hunter2/x@127.0.0.1/", "port"),
        ("http://[hunter2/", "host"),
        ("http://127.0.0.1/a\nhunter2", "line break"),
    ],
)
async def test_a_bad_url_is_named_but_not_shown(http, url, cause):
    failure = await http.failure({"url": url})
    assert failure.verdict == ("http_request_failed", "none", "final")
    assert cause in failure.message and "hunter2" not in failure.message


@pytest.mark.parametrize(
    ("status", "method", "body"), [(302, "GET", b""), (303, "GET", b""), (307, "POST", b"x")]
)
async def test_a_redirected_post(http, site, status, method, body):
    url = site.route("/a/old", redirect("../new%2F?x=%2F", status))
    await http.output({"url": url, "method": "POST", "body": "x", "query": {"once": 1}})
    seen = site.requests[1]
    assert (seen.method, seen.target, seen.body) == (method, "/new%2F?x=%2F", body)


async def test_credentials_stay_with_their_origin(http, site):
    async with serving_site() as other:
        site.route("/1", redirect(site.route("/2", redirect(other.url))))
        url = site.url.replace("//", "//me:p%C3%A9%E2%82%AC@") + "/1"
        headers = {"X-Api-Key": "k", "Cookie": "a=1", "Accept": "text/csv"}
        await http.output({"url": url, "headers": headers})
    same, foreign = site.requests[1].headers, other.requests[0].headers
    assert (same["authorization"], same["x-api-key"]) == ("Basic bWU6cMOp4oKs", "k")
    assert not {"authorization", "x-api-key", "cookie"} & {name.lower() for name in foreign}
    assert foreign["accept"] == "text/csv"


async def test_no_cookie_is_kept_between_steps(http, site):
    url = site.route("/", answer(headers=[("Set-Cookie", "session=1")]))
    for _ in range(2):  # A cookie jar ignores IP addresses, so this uses a name.
        await http.output({"url": url.replace("127.0.0.1", "localhost")})
    assert "cookie" not in site.requests[1].headers


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
async def test_a_denied_address_is_never_connected_to(site, host):
    async with executor_of(KIND, deny=(ip_network("127.0.0.0/8"), ip_network("::1"))) as http:
        failure = await http.failure({"url": f"http://{host}:{site.port}"})
    assert failure.verdict == ("http_request_failed", "none", "final")
    assert "is denied" in failure.message
    assert site.requests == []


async def test_a_redirect_cannot_reach_a_denied_address(site):
    url = site.route("/", redirect(f"http://127.0.0.2:{site.port}/"))
    async with executor_of(KIND, deny=(ip_network("127.0.0.2"),)) as http:
        assert "127.0.0.2 is denied" in (await http.failure({"url": url})).message


def test_which_addresses_are_denied():
    for address in ("169.254.1.1", "::ffff:169.254.1.1", "fe80::1", "fe80::1%1"):
        assert is_denied(address, ())
    for address in ("100.100.100.200", "168.63.129.16", "192.0.0.192", "64:ff9b::169.254.1.1"):
        assert is_denied(address, ())
    for address in ("fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "::ffff:100.100.100.200"):
        assert is_denied(address, ())
    for address in ("127.0.0.1", "10.0.0.1", "::1", "100.100.100.201", "fd00::1"):
        assert not is_denied(address, ())
    assert is_denied("0.0.0.0", (ip_network("127.0.0.0/8"),))
