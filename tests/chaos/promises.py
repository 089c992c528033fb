"""Judges undos, events and limits by what senders and the counting servers noted, and no more."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

from tests.chaos import flows


@dataclass(frozen=True)
class Request:
    """For one run, whose `inputs.n` is its place in the list of these."""

    flow: str
    # The run cannot have done anything before this.
    first_sent_at: float


def broken_promises(requests, seen, most_at_once):
    """For when every run has ended. `seen` and `most_at_once` are those of `Counters`."""
    arrivals = defaultdict(dict)
    for key, windows in seen.items():
        number, label = key.split("-", 1)
        arrivals[int(number)][label] = windows[0][0]
    groups = defaultdict(list)
    for number, request in enumerate(requests):
        groups[request.flow, number // flows.GROUP].append(number)
        if request.flow == "undone":
            yield from _undos(number, arrivals[number])
        if request.flow == "awaits" and (times := len(seen.get(f"{number}-event", ()))) != 1:
            yield f"event: number {number} was taken {times} times"

    for (flow, group), numbers in groups.items():
        if flow == "in-turn":
            spans = [(min(at), max(at)) for n in numbers if (at := arrivals[n].values())]
            if (most := _most_overlapping(spans)) > flows.RUNS_AT_ONCE:
                yield f"run limit: {most} runs of group {group} were under way at once"
        if flow == "paced":
            spans = [
                (requests[n].first_sent_at, at) for n in numbers for at in arrivals[n].values()
            ]
            if excess := _too_fast(spans):
                yield f"rate limit: group {group} made {excess}"
    for group, most in most_at_once.items():
        if most > flows.ATTEMPTS_AT_ONCE:
            yield f"attempt limit: {most} requests of group {group} were open at once"


def _undos(number, arrivals):
    """That none of these came twice is checked for every effect."""
    done = [label for label in ("hold", "row") if label in arrivals]
    undone = [f"{label}-undo" for label in reversed(done)] if flows.gives_up(number) else []
    came = sorted(arrivals, key=arrivals.get)
    if [label for label in came if label != "last"] != done + undone:
        yield f"undo: run number {number} made {came}, where {done + undone} were due"
    if came[-1:] != ["last"]:
        yield f"finally: run number {number} made {came}"


def _most_overlapping(spans):
    return max((sum(a <= began <= b for a, b in spans) for began, _ in spans), default=0)


def _too_fast(spans):
    """Each attempt started at some time within its span.

    Arrivals alone would not do: an executor that was frozen sends several attempts at once.
    """
    for (since, _), (_, until) in itertools.product(spans, repeat=2):
        count = sum(since <= a and b <= until for a, b in spans)
        if count and count > flows.RATE * (math.floor((until - since) / flows.PER) + 1):
            return f"{count} requests within {until - since:.2f} s"
    return None
