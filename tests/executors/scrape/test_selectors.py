import pytest

from tests.services.certificates import server_tls
from tests.services.proxy import proxy_to
from tests.services.web import answer, drop, redirect, serving_site

SHOP = """<title> The   shop </title>
<script type="application/ld+json">{"a":  1}</script>
<div class=item data-id=1><a href="tea?x=1&amp;y">Tea</a><div><b>12</b>.50<br>net</div></div>
<div class=item data-id=2 hidden>
  <a href="mailto:a@example.com">Caf&eacute;<style>a{}</style></a></div>
"""


def page(site, html=SHOP, content_type="text/html"):
    return site.route("/shop/list", answer(html, content_type))


async def test_fields_give_one_object(scrape, site):
    fields = {
        "title": "title",
        "link": "a@href",
        "mail": 'a[href*="@example"]',
        "data": "script",
        "absent": "table",
        "no_attribute": "a@rel",
    }
    page(site)
    url = site.route("/old", redirect("/shop/list")).replace("//", "//me:hunter2@")
    assert await scrape.output({"url": url, "fields": fields}) == {
        "title": "The shop",
        "link": f"{site.url}/shop/tea?x=1&y",
        "mail": "Café",
        "data": '{"a":  1}',
        "absent": None,
        "no_attribute": None,
    }


async def test_each_gives_an_object_per_match(scrape, site):
    fields = {"id": "@data-id", "name": "a", "price": "div", "hidden": ".item@hidden"}
    assert await scrape.output({"url": page(site), "each": ".item", "fields": fields}) == [
        {"id": "1", "name": "Tea", "price": "12.50 net", "hidden": None},
        {"id": "2", "name": "Café", "price": None, "hidden": ""},
    ]


async def test_links_follow_the_base_element(scrape, site):
    url = page(site, "<base href=/static/><img src=a.png>")
    output = await scrape.output({"url": url, "fields": {"image": "img@src"}})
    assert output == {"image": f"{site.url}/static/a.png"}


@pytest.mark.parametrize(
    ("content", "content_type"),
    [
        ("<p>Привет".encode(), "text/html"),
        ("<meta charset=windows-1251><p>Привет".encode("cp1251"), "text/html"),
        ("<meta charset=utf-8><p>Привет".encode("koi8-r"), "text/html; charset=koi8-r"),
        ("<p>Привет".encode("utf-16"), "text/html"),
    ],
)
async def test_charsets(scrape, site, content, content_type):
    config = {"url": page(site, content, content_type), "fields": {"p": "p"}}
    assert await scrape.output(config) == {"p": "Привет"}


async def test_unreadable_bytes_fail_only_where_they_are_taken(scrape, site):
    url = page(site, b"<h1>M\xfcller</h1><p>12</p>")
    assert await scrape.output({"url": url, "fields": {"x": "p"}}) == {"x": "12"}
    config = {"url": url, "fields": {"x": "h1"}}
    assert "`charset`" in (await scrape.failure(config)).message
    assert await scrape.output(config | {"charset": "latin1"}) == {"x": "Müller"}


FEED = """
<?xml version="1.0" encoding="ISO-8859-1"?><rss xml:base="/feeds/"><channel><item>
<title><![CDATA[Tea & <b>cake</b> &nbsp;]]></title><link>https://example.com/1?a&amp;b</link>
<dc:creator>M\xfcller&hellip;</dc:creator><comments/><pubDate>today</pubDate>
<atom:link href="one"/></item></channel></rss>""".encode("latin-1")


@pytest.mark.parametrize("content_type", ["application/rss+xml", "text/xml", "text/html"])
async def test_xml_is_read_as_xml(scrape, site, content_type):
    fields = {"title": "title", "link": "link", "by": r"dc\:creator", "comments": "comments"}
    fields |= {"date": "item > pubDate", "atom": r"atom\:link@href"}
    config = {"url": page(site, FEED, content_type), "each": "item", "fields": fields}
    assert await scrape.output(config) == [
        {
            "title": "Tea & <b>cake</b> &nbsp;",
            "link": "https://example.com/1?a&b",
            "by": "Müller…",
            "comments": "",
            "date": "today",
            "atom": f"{site.url}/feeds/one",
        }
    ]


async def test_xhtml(scrape, site):
    xhtml = b"<?xml version='1.0' encoding='latin1'?><html><script/><h1>M\xfcller<br/>2</h1></html>"
    config = {"url": page(site, xhtml, "application/xhtml+xml"), "fields": {"x": "h1"}}
    assert await scrape.output(config) == {"x": "Müller 2"}


@pytest.mark.parametrize(
    "xml",
    ["<a><b>1</b>", "<!DOCTYPE a [<!ENTITY e SYSTEM '{url}'>]><a><b>&e;</b></a>", "<b>" * 600],
    ids=["cut", "external entity", "deep"],
)
async def test_broken_xml_fails(scrape, site, xml):
    config = {"url": page(site, xml.format(url=site.url), "text/xml"), "fields": {"x": "b"}}
    assert "XML" in (await scrape.failure(config)).message
    assert len(site.requests) == 1
    assert (await scrape.output(config | {"read_as": "html"}))["x"] is not None


@pytest.mark.parametrize(
    ("each", "empty"), [({}, {"x": None}), ({"each": "tr"}, []), ({"each": "title"}, [{"x": None}])]
)
async def test_a_page_on_which_nothing_matches(scrape, site, each, empty):
    config = {"url": page(site), "fields": {"x": "td"}, **each}
    failure = await scrape.failure(config)
    assert failure.code == "scrape_failed" and "allow_empty" in failure.message
    assert await scrape.output(config | {"allow_empty": True}) == empty


@pytest.mark.parametrize(
    ("config", "code", "cause"),
    [
        ({"fields": {"x": "a[["}}, "scrape_failed", "'a[['"),
        ({"fields": {"x": "a"}, "each": "//div"}, "scrape_failed", "'//div'"),
        ({"fields": {"x": "a"}, "prompt": "and this"}, "invalid_config", "either"),
        ({}, "invalid_config", "either"),
    ],
)
async def test_a_bad_config_fetches_nothing(scrape, site, config, code, cause):
    failure = await scrape.failure({"url": page(site), **config})
    assert failure.verdict == (code, "none", "final")
    assert cause in failure.message and site.requests == []


async def test_what_is_not_a_page(scrape, site):
    config = {"url": page(site, b"%PDF", "application/pdf"), "fields": {"x": "body"}}
    assert "application/pdf" in (await scrape.failure(config)).message


async def test_a_failed_fetch_is_reported_as_http_reports_it(scrape, site, closed_port):
    effects = {
        f"http://127.0.0.1:{closed_port}": "none",
        site.route("/drop", drop): "unknown",
        site.route("/busy", answer(status=503)): "possible",
    }
    for url, effect in effects.items():
        failure = await scrape.failure({"url": url, "fields": {"x": "a"}})
        assert failure.verdict == ("scrape_failed", effect, "retryable")
    assert [seen.target for seen in site.requests] == ["/drop", "/busy"]


@pytest.mark.parametrize(
    ("tls", "marker", "effect", "seen"),
    [(True, b"\x16\x03", "none", 0), (False, b"GET /", "unknown", 1)],
)
async def test_a_broken_connection(scrape, tls, marker, effect, seen):
    async with serving_site(server_tls() if tls else None) as site, proxy_to(site.port) as proxy:
        proxy.cut_after(marker)
        url = site.url.replace(str(site.port), str(proxy.port))
        failure = await scrape.failure({"url": url, "fields": {"x": "a"}})
    assert failure.verdict == ("scrape_failed", effect, "retryable")
    assert (len(site.requests), proxy.connections) == (seen, 1)


@pytest.mark.parametrize(
    ("base", "link", "whole"),
    [
        ("http://h/a%2Fb/c%20d/page", "next", "http://h/a%2Fb/c%20d/next"),
        ("http://h/web/https://shop/page", "a//b", "http://h/web/https://shop/a//b"),
        ("http://h/a/b/page?n=1#top", "../é x?q=%2F", "http://h/a/é x?q=%2F"),
        ("http://h/a/page?n=1#top", "?n=2", "http://h/a/page?n=2"),
        ("http://h/a/page?n=1", "#end", "http://h/a/page?n=1#end"),
        ("https://h", " //other/x ", "https://other/x"),
        ("https://h/a/b", "tel:+1 2", "tel:+1 2"),
        ("https://h/a/b", "http://[broken", "http://[broken"),
        ("https://h/a/b", "http://x:port/", "http://x:port/"),
    ],
)
async def test_a_link_is_made_absolute_with_nothing_else_changed(scrape, site, base, link, whole):
    url = page(site, f'<base href="{base}"><a href="{link}">', "text/html; charset=utf-8")
    assert await scrape.output({"url": url, "fields": {"link": "a@href"}}) == {"link": whole}
