import subprocess
import sys

import pytest

from surefoot_server.expressions import (
    Constant,
    ExpressionSyntaxError,
    Text,
    is_identifier,
    parse_condition,
    parse_value,
)


def test_subtrees_without_expressions_collapse():
    value = parse_value({"${{ key }}": [1, {"b": "}}"}], "c": "${{ x.y }}"})
    assert value.items["${{ key }}"] == Constant([1, {"b": "}}"}])
    assert value.items["c"].path == ("x", "y")
    assert value.names == {"x"}


@pytest.mark.parametrize("text", ["${{ x }}\n", " ${{ x }}", "${{ x }}${{ x }}"])
def test_anything_beside_the_expression_makes_it_text(text):
    assert isinstance(parse_value(text), Text)


@pytest.mark.parametrize(
    "source",
    [
        "{a: {b: 1}}",
        '\'}}\' + "}}\\""',
        "`}} ${ {a: {b: `}}`}}.a } $ \\` }}`",
        "/}}'[/]/.test(a)",
        "a / 2 + '/}}'",
        "a.in / 2 + b++ / 2",
        "typeof /'/",
        "a /* }} ' */",
        "a // it's }}\n + 1",
        "'${{'",
    ],
)
def test_finds_the_closing_braces(source):
    before, expression, after = parse_value("<${{" + source + "}}}}>").parts
    assert (before, expression.source, after) == ("<", source, "}}>")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("${{ a", "not closed"),
        ("${{ a }", "not closed"),
        ("${{ 'a }}", "not closed"),
        pytest.param("${{ " * 100_000, "not closed", id="many openings"),
        pytest.param("${{ " + "/* " * 100_000, "not closed", id="many comments"),
        ("${{ }}", "empty"),
        ("${{ a + }}", "not a JavaScript expression: it ends too soon"),
        ("${{ f(a +) }}", "not a JavaScript expression: unexpected token"),
        ("${{ a) + (b }}", "not a JavaScript expression"),
        ("${{ 1); for (;;); (1 }}", "not a JavaScript expression"),
        ("${{ a; b }}", "not a JavaScript expression"),
        ("${{ class }}", "not a JavaScript expression"),
        ("${{ /(/ }}", "not a JavaScript expression"),
        pytest.param("${{" + "(" * 9000 + "1" + ")" * 9000 + "}}", "too deeply", id="brackets"),
        pytest.param("${{" + "!" * 60_000 + "a}}", "too deeply", id="operators"),
        pytest.param("${{" + "a+" * 40_000 + "a}}", "longer than", id="long"),
    ],
)
def test_refuses_bad_syntax_and_says_where(text, message):
    with pytest.raises(ExpressionSyntaxError, match=message) as caught:
        parse_value({"a": [0, text]})
    assert caught.value.location == ("a", 1)
    assert len(caught.value.message) < 200


def test_refuses_data_nested_past_the_limit():
    data = []
    for _ in range(5000):
        data = [data]
    with pytest.raises(ExpressionSyntaxError, match="nested"):
        parse_value(data)


def test_parsing_runs_nothing():
    assert parse_condition("(() => { for (;;); })()").reads == set()


@pytest.mark.parametrize("source", ["a > 1", "${{ a > 1 }}", " ${{a > 1}}\n", "a > 1\n"])
def test_a_condition_is_bare_or_wrapped(source):
    assert parse_condition(source).source == "a > 1"


def test_a_condition_is_one_expression():
    with pytest.raises(ExpressionSyntaxError, match="not one expression"):
        parse_condition("${{ a }} > 1")


@pytest.mark.parametrize(
    ("source", "reads"),
    [
        ("a?.b['c']?.[0] + 1", {("a", "b", "c", 0)}),
        ("nodes[id].output", {("nodes",), ("id",)}),
        ("nodes[id + 1].output", {("nodes",), ("id",)}),
        ("a.b.map(x => x.y + c.d)", {("a", "b"), ("c", "d")}),
        ("({a, b: c, [d]: 1, ...e.f})", {("a",), ("c",), ("d",), ("e", "f")}),
        ("`${a.b} c`", {("a", "b")}),
        ("(a => a.b)(a.c)", {("a", "c")}),
        ("({a, b: c = d, ...e}, [f], g = h) => a + b + c + e + f + g", {("b",), ("d",), ("h",)}),
        ("() => { { let a; var b; } return a + b }", {("a",)}),
        ("() => { for (const a of b) a; for (let c;;) c; try {} catch (e) { e } }", {("b",)}),
        ("(function f() { function g() {} return f(g, arguments) })", set()),
        ("escape.x + name", {("escape", "x"), ("name",)}),
    ],
)
def test_reads(source, reads):
    assert parse_condition(source).reads == reads


@pytest.mark.parametrize(
    ("source", "path"),
    [("a?.b[0]['']", ("a", "b", 0, "")), ("a[b]", None), ("a.b()", None), ("true", None)],
)
def test_path(source, path):
    assert parse_condition(source).path == path


def test_identifiers():
    assert all(map(is_identifier, ["a", "$a_1", "größe", "package"]))
    assert not any(map(is_identifier, ["", "1a", "a-b", "a\n", "class", "null"]))


def test_plain_paths_load_no_javascript():
    program = """
import sys
from surefoot_server.expressions import parse_value
parse_value("${{ a.b[c] }} ${{ d?.[0] }}")
sys.exit(bool({"quickjs", "tree_sitter"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
