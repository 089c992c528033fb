import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest

from surefoot_executors.kit import Rows, UnusableOutput, parse_json, to_json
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
        (Decimal("0.00000010"), "0.00000010"),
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
        (Point(Decimal(1), ("a",)), {"x": "1", "tags": ["a"]}),
        (nested(200), nested(200)),
    ],
)
def test_converts(value, expected):
    assert json.loads(to_json(value)) == expected


def test_data_passes_exactly():
    value = {"z": 10**99_999, "a": "\0\ud800é😀\\", "\udfff": -0.0}
    assert list(parse_json(to_json(value).encode()).items()) == list(value.items())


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
