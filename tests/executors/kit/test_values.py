import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import pytest
from pydantic import BaseModel

from surefoot_executors.kit import Kind, Rows, UnusableOutput, parse_json, to_json
from surefoot_executors.kit.rows import PAGE_BYTES


@dataclass
class Point:
    x: Decimal
    tags: tuple


def nested(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


def circular():
    value = {}
    value["self"] = [value]
    return value


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (date(2030, 1, 2), "2030-01-02"),
        (datetime(2030, 1, 2, 3, 4), "2030-01-02T03:04:00"),
        (datetime(2030, 1, 2, tzinfo=UTC), "2030-01-02T00:00:00+00:00"),
        (time(3, 4), "03:04:00"),
        (timedelta(0), "PT0S"),
        (timedelta(days=2), "P2D"),
        (timedelta(seconds=10), "PT10S"),
        (-timedelta(days=1, hours=10, seconds=0.5), "-P1DT10H0.5S"),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (b"\xff", {"base64": "/w=="}),
        (Point(Decimal(1), ("a",)), {"x": 1, "tags": ["a"]}),
        (nested(200), nested(200)),
    ],
)
def test_converts(value, expected):
    assert json.loads(to_json(value)) == expected


def test_data_passes_exactly():
    value = {"z": 10**99_999, "a": "\0\ud800é😀\\", "\udfff": -0.0}
    assert list(parse_json(to_json(value).encode()).items()) == list(value.items())


def test_numbers_keep_their_digits():
    value = [parse_json("10.50"), Decimal("0.00000010"), Point(Decimal("1.0"), ())]
    assert to_json(value) == '[10.50,0.00000010,{"x":1.0,"tags":[]}]'


def test_a_config_model_gets_the_digits_that_its_type_can_hold():
    class Config(BaseModel):
        money: Decimal
        ratio: float
        whole: int
        anything: Any

    text = '{"money":0.123456789012345678900,"ratio":0.50,"whole":2.00,"anything":[10.50]}'
    config = Kind("pay", print, config=Config).check(parse_json(text))
    assert (str(config.money), config.ratio, config.whole) == ("0.123456789012345678900", 0.5, 2)
    assert to_json(config.anything) == "[10.50]"


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: [float("nan")], "invalid_output"),
        (lambda: Decimal("Infinity"), "invalid_output"),
        (lambda: {1}, "invalid_output"),
        (lambda: [{1: "a"}], "invalid_output"),
        (lambda: Point, "invalid_output"),
        (circular, "invalid_output"),
        (lambda: nested(201), "result_too_large"),
        (lambda: "é" * 2**24, "result_too_large"),
        (lambda: Decimal("1e999999999"), "result_too_large"),
        (lambda: 10**200_000, "result_too_large"),
    ],
)
def test_refuses(make, code):
    with pytest.raises(UnusableOutput) as caught:
        to_json(make())
    assert caught.value.code == code


@pytest.mark.parametrize(
    "text", ["NaN", "[-Infinity]", "1e999", "1" * 100_001, "[" * 100_000], ids=lambda t: t[:12]
)
def test_parse_refuses(text):
    with pytest.raises(ValueError):
        parse_json(text)


def test_only_a_single_large_item_makes_a_large_page():
    items = ["a" * 400_000] * 5 + ["b" * 2 * PAGE_BYTES, 1]
    rows = Rows()
    rows.extend(items)
    assert [count for _, count in rows.pages()] == [2, 2, 1, 1, 1]
    assert (len(rows), rows.size) == (7, len(rows.json()))
    assert json.loads(rows.json()) == items
