"""Extraction by a model, against a stand-in for its endpoint."""

import pytest

from tests.services.web import answer, answer_json, drop

PAGE = """<nav><a href=/about>About</a></nav><script>tracker()</script>
<form><h1>Tea</h1><p>Price: 12</p></form>"""
SCHEMA = {"type": "object", "properties": {"price": {"type": "integer"}}, "required": ["price"]}
ENDPOINT = "/v1/chat/completions"


def completion(content, finish_reason="stop"):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return answer_json({"choices": [choice]})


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
    assert (body["model"], body["response_format"]["json_schema"]["schema"]) == ("small", SCHEMA)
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
