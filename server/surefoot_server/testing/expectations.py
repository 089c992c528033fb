"""Comparing what a case expects with what happened."""

from collections.abc import Iterator
from itertools import chain

from surefoot.exact_json import decimal_of
from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.state import RunRecord, StepRecord
from surefoot_server.flows.durations import format_duration, parse_duration
from surefoot_server.flows.messages import shortened
from surefoot_server.problems import Problem, Refused
from surefoot_server.testing.mocks import Mocks

_MOST_SHOWN = 2000


def of_refusal(expect: dict[str, Json], refused: Refused) -> list[str]:
    if expect.get("refused") in [problem.code for problem in refused.problems]:
        others = [key for key in expect if key != "refused"]
        return [f"{key}: a refused flow has none to check" for key in others]
    wanted = f"refused: expected {expect['refused']}, but" if "refused" in expect else "the flow"
    return [
        f"{wanted} was refused with {problem.code}: {problem.message}" + _place(problem)
        for problem in refused.problems
    ]


def _place(problem: Problem) -> str:
    line = f":{problem.line}" if problem.line else ""
    return f" ({problem.file}{line})" if problem.file else ""


def of_run(
    expect: dict[str, Json], run: RunRecord, steps: list[StepRecord], mocks: Mocks
) -> list[str]:
    failures = []
    pairs = chain(_pairs(expect, run, steps, mocks.clock.now()), _sent_pairs(expect, mocks))
    for what, wanted, found in pairs:
        if not _same(wanted, found):
            show = format_duration if what == "elapsed" else _show
            failures.append(f"{what}: expected {show(wanted)}, got {show(found)}")
    return failures


def _pairs(
    expect: dict[str, Json], run: RunRecord, steps: list[StepRecord], now: float
) -> Iterator[tuple[str, Json, Json]]:
    if "refused" in expect:
        yield "refused", expect["refused"], None
    if "status" in expect:
        yield "status", expect["status"], run.status
    if "output" in expect:
        yield "output", expect["output"], run.output
    error = run.error.as_data() if run.error else None
    if "error" in expect and (error is None or expect["error"] is None):
        yield "error", expect["error"], error
    elif error:
        for key, wanted in expect.get("error", {}).items():
            yield f"error.{key}", wanted, error.get(key, "no such field")
    if "elapsed" in expect:
        elapsed = round((run.ended_at or now) - run.created_at, 3)
        yield "elapsed", round(parse_duration(expect["elapsed"]), 3), elapsed
    for name, wanted in expect.get("calls", {}).items():
        found = sum(len(step.attempts) for step in steps if name in (step.id, step.path))
        yield f"calls.{name}", wanted, found
    in_order = sorted(steps, key=lambda step: step.position)
    statuses: dict[str, str] = {step.path: step.status for step in in_order}
    for path, wanted in expect.get("steps", {}).items():
        yield f"steps.{path}", wanted, statuses.get(path, "not_run")


def _sent_pairs(expect: dict[str, Json], mocks: Mocks) -> Iterator[tuple[str, Json, Json]]:
    if "order" in expect:
        yield "order", expect["order"], [work.path for work in mocks.attempts]
    last = {work.path: work.assignment for work in mocks.attempts}
    for path, fields in expect.get("sent", {}).items():
        if path not in last:
            yield f"sent.{path}", fields, "no attempt"
            continue
        config = data.load(last[path].config_json)
        sent = {**(config if isinstance(config, dict) else {})}
        sent["with"] = data.load(last[path].inputs_json)
        for key, wanted in fields.items():
            yield f"sent.{path}.{key}", wanted, sent.get(key, "no such field")


def _same(wanted: Json, found: Json) -> bool:
    """As JSON compares: to Python, true equals 1, and so does 1.00000000000000000001."""
    if isinstance(wanted, list) and isinstance(found, list):
        return len(wanted) == len(found) and all(map(_same, wanted, found))
    if isinstance(wanted, dict) and isinstance(found, dict):
        return wanted.keys() == found.keys() and all(_same(wanted[k], found[k]) for k in wanted)
    if isinstance(wanted, bool) or isinstance(found, bool):
        return wanted is found
    if isinstance(wanted, int | float) and isinstance(found, int | float):
        return decimal_of(wanted) == decimal_of(found)
    return bool(wanted == found)


def _show(value: Json) -> str:
    return shortened(data.sketch(value), _MOST_SHOWN)
