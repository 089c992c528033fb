import pytest

from surefoot_server.expressions import ExpressionError


def test_url_parts_are_encoded_unless_they_begin_it(evaluate):
    names = {"base": "http://h/a/../b", "x": "a/b?c=é &#"}
    encoded = "a%2Fb%3Fc%3D%C3%A9%20%26%23"
    url = evaluate("${{ base }}/${{ x }}?q=${{ x }}", names, escape="url")
    assert url == f"http://h/a/../b/{encoded}?q={encoded}"


@pytest.mark.parametrize(
    ("path", "x"),
    [
        ("/${{ x }}/b", ".."),
        ("/${{ x }}", "."),
        ("/${{ x }}?q", ".."),
        ("/${{ x }}${{ x }}/", "."),
        ("/%2E${{ x }}/", "."),
        ("/${{ x }}.${{ x }}", ""),
        ("/${{ x }}", "\ud800"),
    ],
)
def test_a_value_cannot_lead_to_another_path(evaluate, path, x):
    with pytest.raises(ExpressionError, match="URL"):
        evaluate("http://h/a" + path, {"x": x}, escape="url")


@pytest.mark.parametrize("path", ["/${{ x }}b", "/a?to=/${{ x }}/", "/../a${{ x }}"])
def test_dots_are_fine_elsewhere(evaluate, path):
    assert evaluate(path, {"x": ".."}, escape="url") == path.replace("${{ x }}", "..")


@pytest.mark.parametrize(
    ("url", "x"),
    [
        ("http://${{ x }}/a", "127.0.0.1:8080"),
        ("http://${{ x }}:80/a", "[::1]"),
        ("http://me:pw@${{ x }}", "bücher.example:81"),
        ("http://${{ x }}.example.com/", "eu.shop"),
        ("http://api${{ x }}.example.com/", "2"),
        ("http://node${{ x }}:80/", "2"),
        ("http://h:${{ x }}/", "80"),
    ],
)
def test_a_host_from_a_value(evaluate, url, x):
    assert evaluate(url, {"x": x}, escape="url") == url.replace("${{ x }}", x)


def test_a_login_is_encoded(evaluate):
    url = evaluate("http://${{ x }}:${{ x }}@h/", {"x": "a:1/@"}, escape="url")
    assert url == "http://a%3A1%2F%40:a%3A1%2F%40@h/"


@pytest.mark.parametrize(
    ("url", "x", "advice"),
    [
        ("${{ api }}${{ x }}", "/orders?page=2", "base_url"),
        ("${{ api + '/v1' }}${{ x }}", "/orders?page=2", "base_url"),
        ("${{ api }}${{ x }}", ".other.example", "base_url"),
        ("${{ api }}${{ '' }}${{ x }}/a", "pany", "base_url"),
        ("http://example.com${{ x }}", "pany", "base_url"),
        ("http://api${{ x }}", ".other.example", "base_url"),
        ("http://${{ x }}/a", "h/b", "must begin the URL"),
        ("http://${{ x }}.example.com/", "other.example#", "must begin the URL"),
        ("http://example.com:${{ x }}/", "1@other.example", "must begin the URL"),
    ],
)
def test_a_value_cannot_lead_to_another_host(evaluate, url, x, advice):
    with pytest.raises(ExpressionError, match=advice):
        evaluate(url, {"api": "http://example.com", "x": x}, escape="url")


def test_html(evaluate):
    names = {"x": "<b>\"'&"}
    assert evaluate("<p>${{ x }}", names, escape="html") == "<p>&lt;b&gt;&quot;&#x27;&amp;"
    assert evaluate("${{ x }}", names, escape="html") == "&lt;b&gt;&quot;&#x27;&amp;"
