"""Each verdict on undos, events and limits can fail, and does not at the very limit."""

import pytest

from tests.chaos.flows import ATTEMPTS_AT_ONCE, PER, RATE, RUNS_AT_ONCE
from tests.chaos.promises import Request, broken_promises


def broken(flow, *runs, most_at_once=0):
    """A run is its effects, each with the time of its arrival."""
    seen = {}
    for number, effects in enumerate(runs):
        for label, at in effects:
            seen.setdefault(f"{number}-{label}", []).append((at, at))
    found = broken_promises([Request(flow, 0)] * len(runs), seen, {0: most_at_once})
    return [one.partition(":")[0] for one in found]


def in_order(labels):
    return [(label, at) for at, label in enumerate(labels.split())]


@pytest.mark.parametrize(
    ("failing", "succeeding", "verdicts"),
    [
        ("hold row row-undo hold-undo last", "hold row last", []),
        ("hold hold-undo last", "hold last", []),
        ("hold row row-undo last", "hold last", ["undo"]),
        ("hold row-undo hold-undo last", "hold last", ["undo"]),
        ("hold row hold-undo row-undo last", "hold last", ["undo"]),
        ("hold hold-undo last", "hold hold-undo last", ["undo"]),
        ("hold last hold-undo", "hold", ["finally", "finally"]),
    ],
)
def test_undos_and_finally(failing, succeeding, verdicts):
    assert broken("undone", in_order(failing), in_order(succeeding)) == verdicts


@pytest.mark.parametrize(("times", "verdicts"), [(0, ["event"]), (1, []), (2, ["event"])])
def test_events(times, verdicts):
    assert broken("awaits", in_order("event " * times)) == verdicts


def test_runs_at_once():
    full = [[("a", 0), ("b", 2)]] * RUNS_AT_ONCE
    assert broken("in-turn", *full, [("a", 2.1)]) == []
    assert broken("in-turn", *full, [("a", 1.9)]) == ["run limit"]


def test_attempts_at_once():
    assert broken("limited", most_at_once=ATTEMPTS_AT_ONCE) == []
    assert broken("limited", most_at_once=ATTEMPTS_AT_ONCE + 1) == ["attempt limit"]


def test_a_rate():
    full = [[("a", 0)]] * RATE + [[("a", PER)]] * RATE
    assert broken("paced", *full, [("a", 2 * PER)]) == []
    assert broken("paced", *full, [("a", 2 * PER - 0.1)]) == ["rate limit"]
