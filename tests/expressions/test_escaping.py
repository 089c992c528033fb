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


def test_html(evaluate):
    names = {"x": "<b>\"'&"}
    assert evaluate("<p>${{ x }}", names, escape="html") == "<p>&lt;b&gt;&quot;&#x27;&amp;"
    assert evaluate("${{ x }}", names, escape="html") == "&lt;b&gt;&quot;&#x27;&amp;"
