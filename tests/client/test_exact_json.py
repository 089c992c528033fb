import copy
import json
import pickle
import subprocess
import sys
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot import exact_json
from surefoot.exact_json import Encoder, Number, decimal_of, dumps, loads, number, text_of
from surefoot_server import data

KEPT = ["10.50", "0.00001", "1E5", "1e-7", "-0.00", "1e-999", "0.1234567890123456789", "1.00"]
KEPT += ["1e-07", "1e+16", "10000000000000000.0"]
ORDINARY = ["10.5", "2.0", "-0.0", "0.0001", "1000000000000000.0", "0.30000000000000004"]


@pytest.mark.parametrize("text", KEPT + ORDINARY)
def test_a_number_keeps_its_digits_and_is_a_float(text):
    value = number(text)
    assert type(value) is (Number if text in KEPT else float)
    assert value == float(text)
    assert text_of(value) == str(value) == f"{value}" == dumps(value) == text
    assert decimal_of(value).as_tuple() == Decimal(text).as_tuple()
    assert dumps([copy.deepcopy(value), pickle.loads(pickle.dumps(value))]) == f"[{text},{text}]"


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(
    st.from_regex(r"-?(0|[1-9][0-9]{0,16})\.[0-9]{1,16}([eE][-+]?[0-9]{1,2})?", fullmatch=True)
    | st.floats(allow_nan=False, allow_infinity=False).map(repr)
)
def test_only_a_number_that_might_be_written_otherwise_carries_its_text(text):
    document = f'{{"a":[{text},"{text}"]}}'
    assert dumps(loads(document)) == data.dump(data.load(document)) == document
    assert (type(number(text)) is float) == (repr(float(text)) == text and "e" not in text)


@pytest.mark.parametrize("odd", ['"\\ud800"', "9" * 5000, '"\\u0000\\u001f\x7f\u2028é😀"'], ids=len)
def test_the_server_writes_back_what_its_quick_reader_or_writer_may_refuse(odd):
    document = f'[{odd},1e-07,10.50,{{"a":null}}]'
    assert data.dump(data.parse(document)) == document


@pytest.mark.parametrize(
    ("given", "text"),
    [("10.50", "10.50"), ("1.0E-7", "0.00000010"), ("1E+3", "1000"), ("9" * 400, "9" * 400)],
)
def test_a_decimal_is_written_as_a_number(given, text):
    assert dumps({"a": (Decimal(given),)}) == f'{{"a":[{text}]}}'


@pytest.mark.parametrize(
    "value",
    [float("inf"), Decimal("NaN"), Decimal("1e100000"), Decimal("9" * 400 + ".5"), 10**100_000],
    ids=["infinity", "nan", "exponent", "fraction", "integer"],
)
def test_what_could_not_be_read_back_is_not_written(value):
    with pytest.raises(ValueError):
        text_of(value)


@pytest.mark.parametrize("text", ["NaN", "1e999", "1e-999999999", "true", '"1"', "01", "1_0", ".5"])
def test_number_refuses(text):
    with pytest.raises(ValueError):
        number(text)


def test_options_and_default_apply_around_exact_numbers():
    encoder = Encoder(sorted, sort_keys=True, indent=1, ensure_ascii=True)
    text = encoder.encode({"é": {number("1.10")}, "a": Decimal("2.20")})
    assert text == '{\n "a":2.20,\n "\\u00e9":[\n  1.10\n ]\n}'


def test_a_lone_surrogate_is_spelled_out():
    assert dumps(["\ud800é", number("1.10")]).encode() == '["\\ud800é",1.10]'.encode()


def test_a_value_that_contains_itself_is_refused():
    value = []
    value += [value, value]
    with pytest.raises(RecursionError):
        dumps(value)


def test_long_integers_pass_without_lifting_pythons_limit():
    program = f"""
import runpy, sys
module = runpy.run_path({json.dumps(exact_json.__file__)})
text = '[-' + '7' * 5000 + ',1.50]'
print(module['dumps'](module['loads'](text)) == text, sys.get_int_max_str_digits())
"""
    done = subprocess.run([sys.executable, "-IS", "-c", program], capture_output=True, text=True)
    assert done.stdout == "True 4300\n", done.stderr


@pytest.mark.parametrize("text", ["[", "]" * 300, '"[', "\\", '\\"{', "é\ud800"], ids=ascii)
def test_the_limit_on_depth_counts_no_bracket_in_a_string(text):
    value = [text, "", {text: text}]
    for _ in range(data.MAX_DEPTH - 2):
        value = [text, value, {}]
    assert data.parse(data.dump_checked(value)) == value
    with pytest.raises(data.TooLarge):
        data.parse(dumps({text: value}))
