"""What needs no server: records, values and words."""

import pickle
import subprocess
import sys
from dataclasses import fields
from datetime import UTC, datetime, timedelta, timezone

import pytest

import surefoot
from surefoot import decoding, values, words
from surefoot.large import LargeList
from surefoot.v1 import flow_pb2, orchestrator_pb2

OF_ANSWERS = {"Update", "PublishedFlow", "NewToken", "Identity"}


@pytest.mark.parametrize("name", sorted(decoding.RECORDS.keys() - OF_ANSWERS))
def test_a_record_has_every_field_of_its_message(name):
    message = orchestrator_pb2.DESCRIPTOR.pool.FindMessageTypeByName(f"surefoot.v1.{name}")
    expected = {field.name.removesuffix("_json") for field in message.fields} - {"large_results"}
    assert {field.name for field in fields(decoding.RECORDS[name])} - {"required"} == expected


def test_an_input_whose_default_is_null_is_not_required():
    assert decoding.record(flow_pb2.Input(name="a"), None).required
    assert not decoding.record(flow_pb2.Input(name="a", default_json="null"), None).required


def test_both_clients_have_the_same_methods():
    def public(client):
        return {name for name in vars(client) if not name.startswith("_")}

    assert public(surefoot.Client) == public(surefoot.AsyncClient)


def test_the_package_is_light_and_leaves_the_integer_limit_alone():
    code = """
import sys, surefoot.v1.executor_pb2
assert not {"grpc", "tenacity", "surefoot.records"} & set(sys.modules)
from surefoot import *
from surefoot import values
big = {"n": [-(10**99_999), "é"]}
assert values.load(values.dump(big, "it"), (), None) == big
assert sys.get_int_max_str_digits() == 4300
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "value", [float("nan"), float("inf"), {1}, 10**100_000], ids=["nan", "inf", "set", "digits"]
)
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises(surefoot.InvalidRequest, match="the inputs cannot be sent") as refusal:
        values.dump({"x": [value]}, "the inputs")
    assert pickle.loads(pickle.dumps(refusal.value)).problems == refusal.value.problems


def test_only_listed_ids_are_large_lists():
    text = '[{"$large": "real", "length": 3}, {"$large": "fake", "length": 3}, {"$large": []}]'
    loaded = values.load(text, {"real"}, lambda id, length: (id, length))
    assert loaded == [("real", 3), {"$large": "fake", "length": 3}, {"$large": []}]


def test_a_large_list_acts_as_a_list_and_reads_only_the_pages_needed():
    plain, reads = list(range(10)), []

    def read_page(id, token):
        start = int(token or 0)
        reads.append(start)
        return plain[start : start + 3], str(start + 3) if start < 9 else ""

    large = LargeList("id", 10, read_page)
    assert (len(large), reads) == (10, [])
    assert (large[-1], large[4], large[5]) == (9, 4, 5)
    assert reads == [0, 3, 6, 9, 3]
    assert (list(large), large[::-2]) == (plain, plain[::-2])
    with pytest.raises(IndexError):
        large[10]


def test_a_wait_is_told_in_the_readers_zone_with_the_date_if_it_differs():
    now = datetime(2030, 1, 5, 9, tzinfo=timezone(timedelta(hours=2)))
    until = datetime(2030, 1, 5, 12, 30, tzinfo=UTC)
    assert words.waiting("wait_after", until, now) == "Waiting until 14:30"
    assert words.waiting("wait_after", until + timedelta(1), now) == "Waiting until 6 Jan 14:30"
    assert words.waiting("approval", None, now) == "Waiting for approval"


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.25, "250 ms"), (0.9999, "1 s"), (1.54, "1.5 s"), (59.7, "1 min"), (90_000, "1 d 1 h")],
)
def test_durations(seconds, text):
    assert words.duration(seconds) == text
