"""What the step's output holds."""

import asyncio
import gzip
import tracemalloc
import zlib

import brotli
import pytest

from surefoot_executors.http.compression import zstd
from tests.services.web import answer, echo, endless

MIB = 2**20


@pytest.mark.parametrize(
    ("content_type", "content", "body"),
    [
        ("application/json", b'{"n": 9007199254740993}', {"n": 9007199254740993}),
        ("application/problem+json", b"\xef\xbb\xbf[1]", [1]),
        ("application/json; charset=utf-16", '"é"'.encode("utf-16"), "é"),
        ("application/json", b"", None),
        ("application/json; charset=ISO-8859-1", '"é"'.encode(), "é"),
        ("application/json; charset=ISO-8859-1", b'"\xe9"', "é"),
        ("application/json; charset=utf-16le", '"a"'.encode("utf-16le"), "a"),
        ("application/x-amz-json-1.1", b"[1]", [1]),
        ("text/html, application/json", b"[1]", [1]),
        ("application/stream+json", b"1\n2\n", "1\n2\n"),
        ("application/jsonl", b"1\n2\n", "1\n2\n"),
        ("application/csv", b"a,b", "a,b"),
        ("text/plain", "é".encode(), "é"),
        ("text/plain", b"", ""),
        ("text/csv; charset=ISO-8859-1", b"\xe9", "é"),
        ('Text/HTML; Charset="Shift_JIS"', "日本".encode("shift_jis"), "日本"),
        ("application/xml", b"<a/>", "<a/>"),
        ("application/pdf;charset=ISO-8859-1", b"\xe9", {"base64": "6Q=="}),
        ("image/png", b"\0\xff", {"base64": "AP8="}),
    ],
)
async def test_a_body_is_read_by_its_type(http, site, content_type, content, body):
    output = await http.output({"url": site.route("/", answer(content, content_type))})
    assert output["body"] == body


@pytest.mark.parametrize(
    ("options", "content_type", "content", "body"),
    [
        ({"read_as": "json"}, "text/html", b"[1]", [1]),
        ({"read_as": "text"}, "application/json", b"[1", "[1"),
        ({"read_as": "text"}, "image/png", b"", ""),
        ({"read_as": "bytes"}, "text/plain", b"\xe9", {"base64": "6Q=="}),
        ({"charset": "koi8-r"}, "text/plain; charset=utf-8", b"\xd1", "я"),
        ({"charset": "cp850"}, "application/octet-stream", b"\x81", "ü"),
    ],
)
async def test_the_step_overrides_the_type(http, site, options, content_type, content, body):
    output = await http.output({"url": site.route("/", answer(content, content_type)), **options})
    assert output["body"] == body


@pytest.mark.parametrize(
    ("content_type", "content", "cause", "retry"),
    [
        ("application/json", b'<b>Warning</b>{"orders":[1]}', "read_as", "retryable"),
        ("application/json", b'{"orders":[1', "not JSON", "retryable"),
        ("application/json", b"[NaN]", "not JSON", "retryable"),
        ("application/json", b'{"n": 1E+999 }', "read_as", "retryable"),
        ("application/json", b"-1e999", "read_as", "retryable"),
        ("text/plain; charset=utf-8", b"M\xfcller", "`charset`", "final"),
        ("text/csv", b"M\xfcller", "`charset`", "final"),
        ("text/csv", "a,b".encode("utf-16le"), "`charset`", "final"),
    ],
)
async def test_a_body_that_belies_its_type_fails(http, site, content_type, content, cause, retry):
    url = site.route("/", answer(content, content_type))
    failure = await http.failure({"url": url})
    assert failure.verdict == ("http_request_failed", "possible", retry)
    assert cause in failure.message
    # A write was done, so it must not look like one to try again.
    unusable = (await http.attempt({"url": url, "method": "POST"})).success.unusable_output
    assert unusable.code == "invalid_output" and cause in unusable.message


async def test_an_error_status_outranks_its_broken_body(http, site):
    broken = answer(b"<html>", "application/json", status=524, headers=[("Content-Encoding", "br")])
    failure = await http.failure({"url": site.route("/", broken)})
    assert (failure.effect, failure.details) == ("unknown", {"status": 524, "body": "<html>"})


@pytest.mark.parametrize(
    ("coding", "compress"),
    [
        ("gzip", gzip.compress),
        ("X-Gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("br", lambda data: brotli.compress(data, quality=1)),
        ("zstd", zstd.compress),
        ("gzip, br", lambda data: brotli.compress(gzip.compress(data), quality=1)),
    ],
)
async def test_a_compressed_body_is_read_whole_or_not_at_all(http, site, coding, compress):
    text = "".join(f"{n}\n" for n in range(50_000))
    packed, headers = compress(text.encode()), [("Content-Encoding", coding)]
    output = await http.output({"url": site.route("/", answer(packed, headers=headers))})
    assert output["body"] == text
    failure = await http.failure({"url": site.route("/", answer(packed[:-9], headers=headers))})
    assert "cut off" in failure.message and failure.retryable


async def test_numbers_keep_their_digits(http, site):
    text = '{"eth":1.234567890123456789,"price":10.50}'
    response = await http.attempt({"url": site.route("/", answer(text, "application/json"))})
    assert response.success.output_json.endswith(f'"body":{text}}}')


async def test_a_header_in_latin_1_loses_no_letter(http):
    async def reply(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\nA: M\xfcller\r\nB: M\xc3\xbcller\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(reply, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        assert (await http.output({"url": url}))["headers"] == {"a": "Müller", "b": "Müller"}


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


@pytest.mark.parametrize("coding", ["gzip", "br"])
async def test_a_compressed_body_is_not_unpacked_past_the_limit(http, site, coding):
    zeros = bytes(128 * MIB)
    bomb = gzip.compress(zeros, 1) if coding == "gzip" else brotli.compress(zeros, quality=1)
    url = site.route("/", answer(bomb, headers=[("Content-Encoding", coding)]))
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
