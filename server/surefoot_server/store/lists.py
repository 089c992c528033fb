"""Large lists: the pages that an executor sent, or the outputs of a loop's iterations."""

import sqlite3
from dataclasses import dataclass

from surefoot_server.data import LargeList
from surefoot_server.engine.records import StepRecord

_PAGE_BYTES = 2**20
_PAGE_ITEMS = 10_000


@dataclass(frozen=True, slots=True)
class Page:
    start: int
    count: int
    items_json: str
    # The large lists that the items refer to in turn.
    large: str
    is_last: bool


def of_attempt(attempt_id: str, length: int) -> LargeList:
    return LargeList(f"rows-{attempt_id}-{length}", length)


def of_loop(loop: StepRecord, length: int) -> LargeList:
    return LargeList(f"loop-{loop.position}-{length}", length)


def read_page(
    connection: sqlite3.Connection, list_id: str, index: int, masked: bool
) -> Page | None:
    """The page that holds the item at `index`. None if there is no such list or item."""
    column = "coalesce(masked, {})" if masked else "{}"
    match list_id.split("-"):
        case ["rows", attempt_id, length] if length.isdecimal() and len(length) < 19:
            return _executors_page(
                connection, column.format("items"), attempt_id, index, int(length)
            )
        case ["loop", position, length] if length.isdecimal() and len(length) < 19:
            return _loops_page(connection, column.format("output"), position, index, int(length))
    return None


def _executors_page(
    connection: sqlite3.Connection, column: str, attempt_id: str, index: int, length: int
) -> Page | None:
    row = connection.execute(
        f"SELECT start, count, {column} FROM pages WHERE list = ? AND start <= ? "
        "ORDER BY start DESC LIMIT 1",
        (attempt_id, index),
    ).fetchone()
    if row is None or index >= row[0] + row[1]:
        return None
    start, count, items_json = row
    return Page(start, count, items_json, "", start + count >= length)


def _loops_page(
    connection: sqlite3.Connection, column: str, loop: str, index: int, length: int
) -> Page | None:
    rows = connection.execute(
        f"SELECT large, {column} FROM iterations WHERE loop = ? AND number >= ? AND number < ? "
        "ORDER BY number",
        (loop, index, min(length, index + _PAGE_ITEMS)),
    )
    outputs, large_ids, size = [], [], 0
    for large, output in rows:
        outputs.append(output)
        large_ids += large.split()
        if (size := size + len(output)) >= _PAGE_BYTES:
            break
    rows.close()
    if not outputs:
        return None
    items_json = f"[{','.join(outputs)}]"
    return Page(
        index, len(outputs), items_json, " ".join(large_ids), index + len(outputs) >= length
    )
