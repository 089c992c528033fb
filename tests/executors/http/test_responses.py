"""What the step's output holds."""

import gzip
import tracemalloc

import pytest

from tests.services.web import answer, echo, endless

MIB = 2**20


@pytest.mark.parametrize(
    ("content_type", "content", "body"),
    [
        ("application/json", b'{"n": 9007199254740993}', {"n": 9007199254740993}),
        ("application/problem+json", b"\xef\xbb\xbf[1]", [1]),
        ("application/json; charset=utf-16", '"é"'.encode("utf-16"), "é"),
        ("application/json", b"", None),
        ("application/json", b"<html>", "<html>"),
        ("application/json", b"[NaN]", "[NaN]"),
        ("text/plain", "é".encode(), "é"),
        ("text/plain", b"", ""),
        ("text/csv; charset=ISO-8859-1", b"\xe9", "é"),
        ('Text/HTML; Charset="Shift_JIS"', "日本".encode("shift_jis"), "日本"),
        ("application/xml", b"<a/>", "<a/>"),
        ("text/plain; charset=utf-8", b"\xe9", {"base64": "6Q=="}),
        ("text/plain; charset=nonsense", b"a", {"base64": "YQ=="}),
        ("image/png", b"\0\xff", {"base64": "AP8="}),
    ],
)
async def test_a_body_is_read_by_its_type(http, site, content_type, content, body):
    output = await http.output({"url": site.route("/", answer(content, content_type))})
    assert output["body"] == body


@pytest.mark.parametrize(
    "value",
    [{"z": [2**200, -0.5, "\0", "\ud800", "𝄞"], "a": {"": None}}, "x" * 10**7],
    ids=["awkward", "large"],
)
async def test_json_crosses_unchanged(http, site, value):
    output = await http.output({"url": site.route("/", echo), "method": "PUT", "json": value})
    assert repr(output["body"]) == repr(value)


async def test_repeated_headers_are_all_kept(http, site):
    cookies = ["a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2"]
    headers = [("Link", "<a>"), ("LINK", "<b>"), *(("Set-Cookie", each) for each in cookies)]
    output = await http.output({"url": site.route("/", answer(status=201, headers=headers))})
    assert output["status"] == 201
    assert (output["headers"]["link"], output["headers"]["set-cookie"]) == ("<a>, <b>", cookies)


@pytest.mark.parametrize("accepted", [404, [409, 404]])
async def test_an_accepted_status_is_a_success(http, site, accepted):
    url = site.route("/", answer("gone", status=404))
    output = await http.output({"url": url, "accept_status": accepted})
    assert (output["status"], output["body"]) == (404, "gone")


async def test_an_endless_body_ends_at_the_limit(http, site):
    url = site.route("/", endless(b"x" * MIB))
    response = await http.attempt({"url": url, "method": "POST"})
    assert response.success.unusable_output.code == "result_too_large"


async def test_a_compressed_body_is_not_unpacked_past_the_limit(http, site):
    bomb = gzip.compress(bytes(256 * MIB), compresslevel=1)
    url = site.route("/", answer(bomb, headers=[("Content-Encoding", "gzip")]))
    tracemalloc.start()
    try:
        response = await http.attempt({"url": url})
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert response.success.unusable_output.code == "result_too_large"
    assert peak < 48 * MIB


async def test_a_large_error_body_is_cut(http, site):
    failure = await http.failure({"url": site.route("/", answer("x" * MIB, status=500))})
    assert failure.details == {"status": 500, "body": "x" * 2**16, "body_cut": True}
