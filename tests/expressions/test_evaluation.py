from collections.abc import Mapping

import pytest

from surefoot_server.data import LargeList
from surefoot_server.expressions import JS_GLOBALS, UNSET, ExpressionError, parse_condition


class MissingSecret(Exception):
    pass


class Secrets(Mapping):
    def __getitem__(self, name):
        if name != "KEY":
            raise MissingSecret(name)
        return "k"

    def __iter__(self):
        raise AssertionError("the secrets were listed")

    def __len__(self):
        raise AssertionError("the secrets were counted")


class Lazy(Mapping):
    def __init__(self, **members):
        self.members = members

    def __getitem__(self, name):
        return self.members[name]

    def __iter__(self):
        return iter(self.members)

    def __len__(self):
        return len(self.members)


def test_values_keep_their_type_and_text_is_text(evaluate):
    names = {"a": [1, {"b": None}], "s": "${{ a }}"}
    value = {"x": ["${{ a }}"], "y": "${{ a }} ${{ s }} ${{ 1 < 2 }} ${{ null }}"}
    assert evaluate(value, names) == {"x": [names["a"]], "y": '[1,{"b":null}] ${{ a }} true null'}


def test_undefined(evaluate, js):
    assert js("a", a=UNSET) is js("(a)", a=UNSET) is js("undefined") is UNSET
    assert evaluate({"x": "${{ a.b }}", "y": 1}, {"a": {}}) == {"y": 1}
    assert js("{a: undefined, b: null}") == {"b": None}
    assert js("typeof a") == "undefined"
    for value in (["${{ a.b }}"], "x${{ a.b }}"):
        with pytest.raises(ExpressionError, match=r"`a\.b` is undefined"):
            evaluate(value, {"a": {}})


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("missing", "ReferenceError: missing is not defined"),
        ("missing + 1", "ReferenceError: missing is not defined"),
        ("({}).a.b", "cannot read property 'b' of undefined"),
        ("0 / 0", "NaN"),
        ("{a: [1 / 0]}", "Infinity"),
        ("JSON.stringify({a: NaN})", "NaN"),
        ("[undefined]", "undefined"),
        ("Array(2)", "undefined"),
        ("{a() {} }", "function"),
        ("{a: Symbol()}", "symbol"),
        ("new Map()", "Map"),
        ("[new Set()]", "Set"),
        ("(async () => 1)()", "Promise"),
        ("{at: new Date('soon')}", "invalid Date"),
        ("(a => a.a = a)({})", "circular"),
        ("(function f() { f() })()", "stack"),
        ("(() => { throw {code: 7} })()", '{"code":7}'),
        ("(() => { throw '\\ud800' })()", r"\\ud800"),
        ("(() => { throw 'x'.repeat(1e6) })()", "too long to show"),
        ("new ArrayBuffer(300 * 2 ** 20).byteLength", "256 MiB"),
    ],
)
def test_errors_say_what_went_wrong(js, source, message):
    with pytest.raises(ExpressionError, match=message) as caught:
        js(source)
    assert caught.value.code == "expression_error"
    assert caught.value.message.startswith(f"`{source}`")


@pytest.mark.parametrize(
    ("source", "gave"),
    [("1", "the number 1"), ("'true'", 'the string "true"'), ("null", "null"), ("[]", "a list")],
)
async def test_a_condition_gives_true_or_false(sandbox, source, gave):
    assert await sandbox.test(parse_condition("a > 1"), {"a": 2}, now=0, seed="") is True
    with pytest.raises(ExpressionError, match=f"but gave {gave}$"):
        await sandbox.test(parse_condition(source), {}, now=0, seed="")


def test_names_win_over_globals(js):
    assert js("Date", Date=1) == 1
    assert js("[escape, JSON, Object, name]", escape=1, JSON=2, Object=3, name=4) == [1, 2, 3, 4]
    assert js("Math.PI") == pytest.approx(3.14159, abs=1e-5)


def test_the_globals_are_those_listed(js):
    assert set(js("Object.getOwnPropertyNames(globalThis)")) == JS_GLOBALS
    assert js("atob(btoa('a:b')) + btoa('a:b')") == "a:bYTpi"


def test_expressions_share_no_state(js):
    rows = [2, 1]
    js("(globalThis.left = Object.prototype.left = rows.sort())", rows=rows)
    assert js("[typeof left, typeof {}.left]") == ["undefined", "undefined"]
    assert rows == [2, 1]


def test_the_clock_is_frozen_in_utc(evaluate):
    source = "${{ [Date.now(), new Date(), new Date(2020, 0), new Date() instanceof Date] }}"
    assert evaluate(source, now=1.001) == [
        1001,
        "1970-01-01T00:00:01.001Z",
        "2020-01-01T00:00:00.000Z",
        True,
    ]


def test_random_numbers_follow_from_the_seed_and_position(evaluate):
    value = ["${{ Math.random() }}", "${{ Math.random() }}"]
    first = evaluate(value, seed="a")
    assert evaluate(value, seed="a") == first
    assert len({*first, *evaluate(value, seed="b")}) == 4
    numbers = evaluate("${{ Array.from({length: 2000}, Math.random) }}")
    assert {int(number * 10) for number in numbers} == set(range(10))


def test_lazy_mappings_are_asked_only_for_what_is_read(js):
    assert js("secrets.KEY", secrets=Secrets()) == "k"
    assert js("secrets[name] + secrets.KEY.length", secrets=Secrets(), name="KEY") == "k1"
    assert js("true ? secrets.KEY : secrets.OTHER", secrets=Secrets()) == "k"


@pytest.mark.parametrize(
    "source", ["secrets.NO", "secrets.NO ?? ''", "(() => { try { secrets.NO } catch {} })()"]
)
def test_what_a_lazy_mapping_raises_passes_through(js, source):
    with pytest.raises(MissingSecret, match="NO"):
        js(source, secrets=Secrets())


@pytest.mark.parametrize("source", ["nodes", "({...nodes})"])
def test_a_lazy_mapping_used_whole_becomes_a_dict(js, source):
    result = js(source, nodes=Lazy(a=Lazy(output=1), b=UNSET))
    assert result == {"a": {"output": 1}}
    assert type(result) is type(result["a"]) is dict


def test_only_the_parts_that_are_read_are_sent(js):
    cannot_be_sent = (n for n in ())
    rows = [cannot_be_sent, {"a": 5, "b": cannot_be_sent}]
    assert js("rows.length + rows[index].a", rows=rows, index=1) == 7


@pytest.mark.parametrize(
    "source", ["(at.i++, rows[at.i])", "(Object.assign(at, {i: 1}), rows[at.i])"]
)
def test_a_key_that_the_expression_changes(js, source):
    assert js(source, rows=["a", "b"], at={"i": 0}) == "b"


RESULT = {"rows": LargeList("id", 10**6), "row_count": 10**6}


def test_a_large_list_can_be_passed_on_and_measured(js):
    assert js("result", result=RESULT) is RESULT
    assert js("result.rows", result=RESULT) is RESULT["rows"]
    assert js("result.rows.length", result=RESULT) == 10**6
    assert js("result.rows.length === 0", result=RESULT) is False
    assert js("(r => r.rows.length + r.row_count)(result)", result=RESULT) == 2 * 10**6


@pytest.mark.parametrize(
    "value",
    [
        "${{ result.rows[0] }}",
        "${{ result.rows[0] ?? 1 }}",
        "${{ result.rows.map(r => r) }}",
        "${{ Object.keys(result.rows) }}",
        "${{ {...result} }}",
        "${{ (() => { try { return [...result.rows] } catch { return [] } })() }}",
        "rows: ${{ result }}",
        "${{ 'x'.repeat(33 * 2 ** 20) }}",
        "${{ Array(300).fill().reduce(inner => [inner], 0) }}",
    ],
)
def test_result_too_large(evaluate, value):
    with pytest.raises(ExpressionError) as caught:
        evaluate(value, {"result": RESULT})
    assert caught.value.code == "result_too_large"


@pytest.mark.parametrize("text", ["hunter2/rest", '{"key": hunter2}', "hunter2 1234567890123456"])
def test_text_that_is_not_json_is_not_quoted_since_it_may_be_a_secret(js, text):
    with pytest.raises(ExpressionError) as error:
        js("JSON.parse(text)", text=text)
    assert error.value.message == "`JSON.parse(text)` failed: SyntaxError: the text is not JSON"
