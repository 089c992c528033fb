"""What became of each step in a run, for the editor's canvas, and samples of what steps gave."""

import asyncio
import json
import re
from itertools import groupby, islice
from typing import Annotated, Any, TypeVar

import msgspec

from surefoot import words
from surefoot.records import Iteration, Run, Step
from surefoot_console import forms
from surefoot_console.api import Api
from surefoot_console.templating import Clock

T = TypeVar("T")

_RECENT_RUNS = 5
_LONGEST_TEXT = 20_000
_SAMPLE_DEPTH, _SAMPLE_KEYS, _SAMPLE_TEXT = 6, 100, 80


class Wanted(msgspec.Struct):
    flow: str
    # For each step's id, those of the loops around it, outermost first.
    loops: Annotated[dict[str, list[str]], msgspec.Meta(max_length=5000)]
    # Without one, the flow's most recent runs.
    run_id: str = ""


class Place(msgspec.Struct):
    run_id: str
    path: str


def read(text: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise forms.invalid(f"the request cannot be read: {error}") from None


async def of_runs(api: Api, clock: Clock, wanted: Wanted) -> list[dict[str, object]]:
    """Newest first."""
    if wanted.run_id:
        runs = [await api.get_run(wanted.run_id, brief=True)]
    else:
        runs = (await api.page(api.calls.runs(flow=wanted.flow), size=_RECENT_RUNS)).items
    return [
        {
            "id": run.id,
            "status": run.status,
            "words": words.run_status(run, clock.now),
            "ended": run.ended,
            "only": run.tried_step,
            "error": run.error and run.error.message[:2000],
            "steps": await _steps(api, clock, run, wanted.loops),
        }
        for run in runs
    ]


async def _steps(api: Api, clock: Clock, run: Run, loops: dict[str, list[str]]) -> object:
    """Of a loop, this takes the first iteration that failed, or else the first."""
    found: dict[str, object] = {}
    # A run that tries one step has no record of the loops around it.
    tried, *places = re.findall(r"[^\[\]]+", run.tried_step or "") or [""]
    chosen = {
        id: Iteration(index=int(index), status="")
        for id, index in zip(loops.get(tried, ()), places, strict=False)
    }
    first = Iteration(status="")
    by_depth = sorted(loops, key=lambda id: len(loops[id]))
    for _, ids in groupby(by_depth, key=lambda id: len(loops[id])):
        paths = {
            id + "".join(f"[{chosen.get(it, first).index}]" for it in loops[id]): id for id in ids
        }
        for path, tries in (await api.steps_at(run.id, list(paths))).items():
            id, step = paths[path], tries[-1]
            inner = chosen.get(loops[id][-1], first) if loops[id] else None
            which = inner and f"Index {inner.index}{inner.item and f', item {inner.item}'}"
            found[id] = _worded(step, run, clock) | {"iteration": which}
            if step.loop:
                call = api.calls.iterations(run.id, path, failed_only=bool(step.loop.failed))
                chosen[id] = next(iter((await api.page(call, size=1)).items), first)
    return found


def _worded(step: Step, run: Run, clock: Clock) -> dict[str, object]:
    loop = step.loop
    return {
        "run_id": run.id,
        "path": step.path,
        "status": step.status,
        "words": words.step_status(step, clock.now),
        "took": clock.took(step.started_at, step.ended_at or run.ended_at),
        "error": step.error and step.error.message[:2000],
        "iterations": loop and words.loop_counts(loop.ok, loop.failed, loop.skipped, loop.cached),
    }


async def outputs(api: Api, places: list[Place]) -> list[dict[str, object] | None]:
    found: list[dict[str, object] | None] = []
    for place in places:
        tries = (await api.steps_at(place.run_id, [place.path])).get(place.path)
        text = tries and (await api.step_values(place.run_id, tries[-1])).output
        found.append(await asyncio.to_thread(_output, text) if text else None)
    return found


def _output(text: str) -> dict[str, object]:
    """Numbers stay text, so that they keep their digits."""
    value = json.loads(text, parse_int=str, parse_float=str)
    is_cut = len(text) > _LONGEST_TEXT
    return {"json": text[:_LONGEST_TEXT], "is_cut": is_cut, "sample": _sample(value, _SAMPLE_DEPTH)}


def _sample(value: Any, depth: int) -> object:
    """The value's structure. A list keeps its first item, or all if they are names of columns."""
    if isinstance(value, dict):
        members = islice(value.items(), _SAMPLE_KEYS if depth else 0)
        return {key: _sample(member, depth - 1) for key, member in members}
    if isinstance(value, list):
        size = _SAMPLE_KEYS if value and isinstance(value[0], str) else 1
        return [_sample(item, depth - 1) for item in value[: size if depth else 0]]
    return value[:_SAMPLE_TEXT] if isinstance(value, str) else value
