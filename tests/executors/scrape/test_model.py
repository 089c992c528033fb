"""Extraction by a model, against a stand-in for its endpoint."""

import json

import pytest
from jsonschema import Draft202012Validator

from tests.services.web import answer, answer_json, drop

PAGE = """<nav><a href=/about>About</a></nav><script>tracker()</script>
<form><h1>Tea</h1><p>Price: 12</p></form>"""
SCHEMA = {"type": "object", "properties": {"price": {"type": "integer"}}, "required": ["price"]}
ENDPOINT = "/v1/chat/completions"


def completion(content, finish_reason="stop", refusal=None, tokens=0):
    choice = {"message": {"content": content, "refusal": refusal}, "finish_reason": finish_reason}
    return answer_json({"choices": [choice], "usage": {"prompt_tokens": tokens}})


def sent_format(site):
    return site.requests[-1].json()["response_format"]["json_schema"]


@pytest.fixture
def config(site):
    return {
        "url": site.route("/page", answer(PAGE, "text/html")),
        "headers": {"X-Site-Key": "for the page"},
        "prompt": "The price",
        "schema": SCHEMA,
        "model": {"url": f"{site.url}/v1", "name": "small", "api_key": "key"},
    }


@pytest.mark.parametrize("path", ["/v1", "/v1/", f"{ENDPOINT}?api-version=1"])
async def test_the_model_gets_the_page_and_the_schema(scrape, site, config, path):
    site.route(ENDPOINT, completion('{"price": 12}'))
    config["model"]["url"] = site.url + path
    assert await scrape.output(config) == {"price": 12}

    fetched, asked = site.requests
    assert "authorization" not in fetched.headers and "x-site-key" not in asked.headers
    assert asked.headers["authorization"] == "Bearer key"
    assert asked.target.partition("?")[2] == path.partition("?")[2]
    body = asked.json()
    assert (body["model"], sent_format(site)["strict"]) == ("small", True)
    assert sent_format(site)["schema"] == SCHEMA | {"additionalProperties": False}
    instructions, page = (message["content"] for message in body["messages"])
    assert "The price" in instructions
    assert "Price: 12" in page and f"{site.url}/about" in page and "tracker" not in page


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (completion('{"price": 1}', "length"), "cut off"),
        (completion('{"price": "12"}'), "$.price"),
        (completion("It is 12."), "not JSON"),
        (completion(None), "not JSON"),
        (answer_json({"choices": []}), "no chat completion"),
        (answer(status=429), "429"),
        (drop, "connection was lost"),
    ],
)
async def test_a_bad_answer_is_retryable(scrape, site, config, handler, cause):
    site.route(ENDPOINT, handler)
    failure = await scrape.failure(config)
    assert (failure.code, failure.retryable, len(site.requests)) == ("scrape_failed", True, 2)
    assert cause in failure.message


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (completion(None, refusal="I cannot help."), "refused: I cannot help."),
        (completion(None, "content_filter"), "content filter"),
        (completion('{"price": 12}', tokens=2048), "cut the prompt"),
    ],
)
async def test_an_answer_that_a_retry_would_not_mend(scrape, site, config, handler, cause):
    site.route("/page", answer("<p>green tea</p>" * 2000, "text/html"))
    site.route(ENDPOINT, handler)
    failure = await scrape.failure(config)
    assert cause in failure.message and not failure.retryable
    site.route(ENDPOINT, completion('{"price": 12}', tokens=4100))
    assert await scrape.output(config) == {"price": 12}


async def test_a_list_is_asked_for_inside_an_object(scrape, site, config):
    items = {"anyOf": [{"$ref": "#/$defs/tea"}, {"$ref": "#"}]}
    schema = {"type": "array", "items": items, "$defs": {"tea": SCHEMA}}
    site.route(ENDPOINT, completion('{"result": [{"price": 1}, [{"price": 2}]]}'))
    assert await scrape.output(config | {"schema": schema}) == [{"price": 1}, [{"price": 2}]]
    sent = sent_format(site)["schema"]
    assert sent["type"] == "object"
    assert Draft202012Validator(sent).is_valid({"result": [{"price": 1}, [{"price": 2}]]})
    assert not Draft202012Validator(sent).is_valid({"result": [[{"price": "2"}]]})


@pytest.mark.parametrize(
    "change", [{"required": []}, {"additionalProperties": True}, {"minProperties": 1}]
)
async def test_a_schema_that_strict_mode_refuses_goes_as_it_is(scrape, site, config, change):
    site.route(ENDPOINT, completion('{"price": 12}'))
    await scrape.output(config | {"schema": SCHEMA | change})
    assert sent_format(site) == {"name": "extraction", "schema": SCHEMA | change, "strict": False}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"format": "date"}, "2024-02-29", "2023-02-29"),
        ({"format": "date-time"}, "2024-02-29T10:00:00Z", "yesterday"),
        ({"format": "uri"}, "https://example.com/", "/tea"),
        ({"multipleOf": 0.01}, 19.99, 19.995),
    ],
)
async def test_formats_are_checked(scrape, site, config, schema, good, bad):
    config["schema"] = {"properties": {"x": schema}}
    site.route(ENDPOINT, completion(json.dumps({"x": good})))
    assert await scrape.output(config) == {"x": good}
    site.route(ENDPOINT, completion(json.dumps({"x": bad})))
    assert "breaks the schema at $.x" in (await scrape.failure(config)).message


@pytest.mark.parametrize(
    ("page", "content_type"),
    [
        ("<p>Loading…</p><div hidden>Price: 12</div><img src='{image}'>", "text/html"),
        (
            "<meta property=og:image content='{image}'><p><template>Price: 12</template>",
            "text/html",
        ),
        ("<p style='display: none'><a href='{image}'>Price: 12</a>", "text/html"),
        ("<rss><title><![CDATA[Price: 12]]></title><image>{image}</image></rss>", "text/xml"),
        ("a <b and Price: 12", "text/plain"),
    ],
)
async def test_the_model_gets_all_text_and_no_image(scrape, site, config, page, content_type):
    image = "data:image/png;base64," + "A" * 120_000
    site.route("/page", answer(page.format(image=image), content_type))
    site.route(ENDPOINT, completion('{"price": 12}'))
    await scrape.output(config)
    text = site.requests[1].json()["messages"][1]["content"]
    assert "Price: 12" in text and "AAAA" not in text


async def test_a_page_too_deep_to_read_is_not_cut(scrape, site, config):
    site.route("/page", answer("<div>" * 1500 + "Price: 12", "text/html"))
    assert "nested too deeply" in (await scrape.failure(config)).message


async def test_a_long_page_is_not_cut(scrape, site, config):
    failure = await scrape.failure(config | {"max_chars": 10})
    assert (failure.code, failure.retryable, len(site.requests)) == ("scrape_failed", False, 1)
    assert "max_chars" in failure.message


async def test_an_invalid_schema_fetches_nothing(scrape, site, config):
    failure = await scrape.failure(config | {"schema": {"type": "whole number"}})
    assert (failure.verdict, site.requests) == (("invalid_config", "none", "final"), [])


async def test_a_schema_is_never_downloaded(scrape, site, config):
    site.route(ENDPOINT, completion("{}"))
    failure = await scrape.failure(config | {"schema": {"$ref": f"{site.url}/schema"}})
    assert "refers to" in failure.message and len(site.requests) == 2
