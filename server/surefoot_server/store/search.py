"""Finding runs. Each filter has an index in the order of ids, which is the order of time.

A database cannot know which filter is the rarest among the latest runs. So each round reads a few
ids from every filter's index, and checks only those of the one that reaches furthest back.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from surefoot_server.store.database import Reader, Row, placeholders

_FIRST_IDS = 128
_MOST_IDS = 1024
# With more flows than this, reading the index of each costs more than it saves.
_MOST_MERGED = 32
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


class _Range(NamedTuple):
    """The part of an index that has the ids which meet a condition."""

    condition: str
    values: Sequence[object] = ()
    table: str = "runs"
    column: str = "id"

    @property
    def test(self) -> str:
        """The same as a condition on a row of `runs`."""
        if self.table == "runs":
            return self.condition
        match = f"{self.table}.{self.column} = runs.id"
        return f"EXISTS (SELECT 1 FROM {self.table} WHERE {self.condition} AND {match})"


async def find(reader: Reader, wanted: RunFilter, columns: str, before: str) -> AsyncIterator[Row]:
    """These columns of the runs that match, newest first, from after the id `before`."""
    lowest = "" if wanted.since is None else _first_id_at(wanted.since)
    before = min(before or "~", "~" if wanted.until is None else _first_id_at(wanted.until))
    ranges, flows = _ranges(wanted), await _flows(reader, wanted)
    sources = [[each] for each in ranges]
    tests = [(each.test, each.values) for each in ranges]
    if wanted.to_attend:
        either = [_with_need("reconcile"), _with_need("approval"), _Range("hold IS NOT NULL")]
        either.append(_Range("needs_person = 1 AND ended_at IS NOT NULL"))
        sources.append(either)
        tests.append((" OR ".join(each.test for each in either), ["reconcile", "approval"]))
    if flows is not None:
        tests.append((f"flow IN ({placeholders(flows)})", flows))
        if len(flows) <= _MOST_MERGED:
            sources.append([_Range("flow = ?", [flow]) for flow in flows])
    if wanted.flow and wanted.within:
        top = "SELECT top.flow FROM runs AS top WHERE top.id = runs.root"
        tests.append((f"({top}) IN ({placeholders(wanted.within)})", wanted.within))
    where = " AND ".join(f"({test})" for test, _ in tests) or "1 = 1"
    values, count = [value for _, some in tests for value in some], _FIRST_IDS
    while True:
        found = [await _ids(reader, source, lowest, before, count) for source in sources]
        ids = min(found, key=lambda ids: (len(ids) == count, ids[-1:]))
        # As the argument of CASE, no condition can tempt the database to use another index.
        query = f"""
            SELECT {columns} FROM runs WHERE id IN ({placeholders(ids)})
            AND CASE WHEN {where} THEN 1 ELSE 0 END = 1 ORDER BY id DESC"""
        for row in await reader.fetch(query, *ids, *values):
            yield row
        if len(ids) < count:
            return
        before, count = ids[-1], min(count * 2, _MOST_IDS)
        await asyncio.sleep(0)  # Reading SQLite never gives way by itself.


def _ranges(wanted: RunFilter) -> list[_Range]:
    ranges = list(map(_with_need, wanted.needs))
    ranges += [
        _Range("name = ? AND value = ?", it, "labels", "run") for it in wanted.labels.items()
    ]
    scope, values = ("flow = ?", [wanted.flow]) if wanted.flow else ("parent = ''", [])
    if wanted.status:
        scope, values = f"{scope} AND status = ?", [*values, wanted.status]
    ranges.append(_Range(scope, values))
    if wanted.error:
        ranges.append(_Range("error = ?", [wanted.error]))
    if wanted.needs_person:
        ranges.append(_Range("needs_person = 1"))
    if wanted.token:
        ranges.append(_Range("token = ?", [wanted.token]))
    return ranges


def _with_need(need: str) -> _Range:
    return _Range("needs = ?", [need], "steps", "root")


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


async def _ids(
    reader: Reader, union: list[_Range], lowest: str, before: str, count: int
) -> list[str]:
    ids: list[str] = []
    for condition, values, table, column in union:
        query = f"""
            SELECT DISTINCT {column} FROM {table} WHERE {condition}
            AND {column} >= ? AND {column} < ? ORDER BY {column} DESC LIMIT ?"""
        ids += (id for (id,) in await reader.fetch(query, *values, lowest, before, count))
    return sorted(set(ids), reverse=True)[:count]


def _first_id_at(time: float) -> str:
    millisecond = min(max(math.ceil(round(time * 1000, 3)), 0), 16**_TIME_DIGITS - 1)
    return f"{millisecond:0{_TIME_DIGITS}x}"
