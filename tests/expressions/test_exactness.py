"""Data crosses into JavaScript and back unchanged, and Python's short cuts agree with it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot_server.expressions import UNSET, ExpressionError, parse_condition

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

KEYS = ["a", "b", "0", "1", "length", "__proto__", "constructor", "toJSON", ""]
floats = st.floats(allow_nan=False, allow_infinity=False)
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | floats | st.sampled_from([*KEYS, "😀é\0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=10,
)
accesses = st.sampled_from(
    [
        ".a",
        "?.a",
        ".b",
        ".length",
        "?.length",
        ".constructor",
        ".__proto__",
        "[0]",
        "?.[1]",
        "['0']",
        '[""]',
        "[key]",
        "?.[key]",
        "[key.a]",
    ]
)


@pytest.mark.parametrize(
    "value",
    [
        [2**53, 2**53 + 1, -(2**53) - 1, 2**31, 10**400],
        [1e20, 2.0**60, -0.0, 5e-324, 1.7976931348623157e308, 0.1],
        ["\0", "\ud800", "a\udfff", "😀", "\u2028\ufeff"],
        {"__proto__": {"__proto__": 2**70}, "toJSON": 1, "\0\ud800": 2},
        {"b": 0, "2": {"9": 2**70, "1": 0}, "1": 0},
    ],
)
def test_awkward_data_crosses_exactly(js, value):
    assert json.dumps(js("[x][0]", x=value)) == json.dumps(value)


@seeded
@given(documents)
def test_any_data_crosses_exactly(js, value):
    assert js("[x][0]", x=value) == value


def test_long_joined_strings(js):
    assert js("[x + x, JSON.stringify(x + x)]", x="é" * 9000) == ["é" * 18000, f'"{"é" * 18000}"']


def test_large_integers_are_bigints(js):
    assert js("[typeof x, x + 1n]", x=2**64) == ["bigint", 2**64 + 1]
    assert js("JSON.stringify({x})", x=2**64) == f'{{"x":{2**64}}}'
    assert js("JSON.stringify([{x, y: 1, 0: 2}], ['x', 0])", x=2**64) == f'[{{"x":{2**64},"0":2}}]'
    assert js("JSON.parse(x)", x=f"[{2**53 + 1}, 1e30]") == [2**53 + 1, 1e30]


def test_source_may_hold_any_character(js):
    assert js("'\0\ud800😀' + größe['\0']", größe={"\0": "!"}) == "\0\ud800😀!"


@settings(seeded, max_examples=400)
@given(documents, documents | st.integers(-1, 2), st.lists(accesses, max_size=3).map("".join))
def test_plain_paths_agree_with_javascript(js, x, key, path):
    def outcome(source):
        try:
            value = js(source, x=x, key=key)
        except ExpressionError as error:
            return error.code
        return (value is UNSET, type(value) is bool, value)

    assert parse_condition(f"x{path}").chain
    with_all_the_data = outcome(f"((x, key) => x{path})(x, key)")
    assert outcome(f"x{path}") == with_all_the_data
    assert outcome(f"(x{path})") == with_all_the_data
