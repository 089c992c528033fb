"""Finding runs. Each filter has an index in the order of ids, which is the order of time.

Each round takes some ids from the rarest filter's index, and checks their rows against the rest.
When few of them pass, later rounds take only the ids that the next rarest has too.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from surefoot_server.store.database import Reader, Row, placeholders
from surefoot_server.store.scans import Range, Scan, Source

_FIRST_IDS = 128
_MOST_IDS = 1024
# With more flows than this, reading the index of each costs more than it saves.
_MOST_FLOWS = 32
# An id begins with its time in milliseconds, in this many hexadecimal digits.
_TIME_DIGITS = 11


@dataclass(slots=True)
class RunFilter:
    flow: str = ""
    flow_contains: str = ""
    status: str = ""
    # `reconcile` or `approval`.
    needs: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    # Of the time at which the run was accepted: from `since`, and before `until`.
    since: float | None = None
    until: float | None = None
    error: str = ""
    needs_person: bool = False
    # It has either need, is held, or has ended with a failed undo.
    to_attend: bool = False
    # What a limited token may see: these flows with their subflows, and the runs that it started.
    within: Sequence[str] = ()
    token: str = ""


class Round(NamedTuple):
    """What one round of a search found, newest first."""

    rows: list[Row]
    # If it passed over runs that do not match, and more remain: the id that it goes on after.
    passed_to: str


async def find(
    reader: Reader, wanted: RunFilter, columns: str, before: str, page_size: int = 0
) -> AsyncIterator[Round]:
    """These columns of the runs that match, newest first, from after the id `before`."""
    lowest = "" if wanted.since is None else _first_id_at(wanted.since)
    before = min(before or "~", "~" if wanted.until is None else _first_id_at(wanted.until))
    sources, where, values = await _plan(reader, wanted)
    scan, count, width = Scan(reader, sources, lowest), _FIRST_IDS, 1
    # Then every id in the index is a match.
    is_one_range = where == f"({sources[0][0].test})"
    if is_one_range and page_size:
        count = min(page_size + 1, count)  # One more tells whether a page follows.
    while before:
        ids, before = await scan.common_ids(before, count, width)
        # As the argument of CASE, no condition can tempt the database to use another index.
        query = f"""
            SELECT {columns} FROM runs WHERE id IN ({placeholders(ids)})
            AND CASE WHEN {where} THEN 1 ELSE 0 END = 1 ORDER BY id DESC"""
        if not ids or (is_one_range and columns == "id"):
            rows: list[Row] = [(id,) for id in ids]
        else:
            rows = await reader.fetch(query, *ids, *values)
        yield Round(rows, before if len(rows) < count else "")
        if len(ids) == count:
            width += len(rows) < count / 4
            count = min(count * 2, _MOST_IDS)
        await asyncio.sleep(0)  # Reading SQLite never gives way by itself.


async def _plan(reader: Reader, wanted: RunFilter) -> tuple[list[Source], str, list[object]]:
    """The sources that every match is in, and the whole condition on a row, with its values."""
    ranges, flows = _ranges(wanted), await _flows(reader, wanted)
    sources = [[each] for each in ranges]
    tests = [(each.test, each.values) for each in ranges]
    if wanted.to_attend:
        either = [_with_need("reconcile"), _with_need("approval"), Range("hold IS NOT NULL")]
        either.append(Range("needs_person = 1 AND ended_at IS NOT NULL"))
        sources.append(either)
        tests.append((" OR ".join(each.test for each in either), ["reconcile", "approval"]))
    if flows is not None:
        tests.append((f"flow IN ({placeholders(flows)})", flows))
        if len(flows) <= _MOST_FLOWS:
            sources.append([_of_flow(flow, wanted.status) for flow in flows])
    if wanted.flow and wanted.within:
        top = "SELECT top.flow FROM runs AS top WHERE top.id = runs.root"
        tests.append((f"({top}) IN ({placeholders(wanted.within)})", wanted.within))
    where = " AND ".join(f"({test})" for test, _ in tests)
    return sources, where, [value for _, some in tests for value in some]


def _ranges(wanted: RunFilter) -> list[Range]:
    ranges = list(map(_with_need, wanted.needs))
    ranges += [Range("name = ? AND value = ?", it, "labels", "run") for it in wanted.labels.items()]
    ranges.append(_of_flow(wanted.flow, wanted.status))
    if wanted.error:
        ranges.append(Range("error = ?", [wanted.error]))
    if wanted.needs_person:
        ranges.append(Range("needs_person = 1"))
    if wanted.token:
        ranges.append(Range("token = ?", [wanted.token]))
    return ranges


def _of_flow(flow: str, status: str) -> Range:
    """With no flow, the top-level runs of all."""
    scope, values = ("flow = ?", [flow]) if flow else ("parent = ''", [])
    return Range(f"{scope} AND status = ?", [*values, status]) if status else Range(scope, values)


def _with_need(need: str) -> Range:
    return Range("needs = ?", [need], "steps", "root")


async def _flows(reader: Reader, wanted: RunFilter) -> list[str] | None:
    """The flows that a run has to be of, if that is limited other than by `flow`."""
    within = None if wanted.flow else list(wanted.within) or None
    if not wanted.flow_contains:
        return within
    query = (
        "SELECT DISTINCT name FROM flows WHERE replace(lower(name), lower(?), '') != lower(name)"
    )
    names = [name for (name,) in await reader.fetch(query, wanted.flow_contains)]
    return [name for name in names if within is None or name in within]


def _first_id_at(time: float) -> str:
    millisecond = min(max(math.ceil(round(time * 1000, 3)), 0), 16**_TIME_DIGITS - 1)
    return f"{millisecond:0{_TIME_DIGITS}x}"
