"""A transaction's statements as few messages. One that reads nothing is a single round trip."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
from psycopg import sql

from surefoot_server.store.database import Row
from surefoot_server.store.schema import COLUMNS

_INSERT = re.compile(
    r"\s*INSERT INTO (\w+)(?: \(([\w\s,]+)\))?\s+VALUES \([?,\s]+\)"
    r"(\s+ON CONFLICT (?:DO NOTHING|\(([\w\s,]+)\) DO [^?]+))?\s*"
)
# PostgreSQL's text cannot hold NUL, so it is escaped with a noncharacter.
_ESCAPE = "\ufdd0"
_ESCAPED = re.compile(f"{_ESCAPE}(.)")
# Any number would do, as long as all nodes use the same.
_SHARED_LOCK = 0x5375726566


def to_database(value: Any) -> Any:
    if type(value) is str and ("\0" in value or _ESCAPE in value):
        return value.replace(_ESCAPE, _ESCAPE * 2).replace("\0", f"{_ESCAPE}0")
    return value


def from_database(row: Row) -> Row:
    if not any(type(value) is str and _ESCAPE in value for value in row):
        return row
    return tuple(
        _ESCAPED.sub(lambda it: "\0" if it[1] == "0" else it[1], value)
        if type(value) is str
        else value
        for value in row
    )


@lru_cache(maxsize=512)
def for_psycopg(query: str) -> bytes:
    return query.replace("%", "%%").replace("?", "%s").encode()


def bound(statement: str, values: Sequence[object]) -> str:
    first, *rest = statement.split("?")
    literals = (sql.quote(to_database(value)) for value in values)
    return first + "".join(it + after for it, after in zip(literals, rest, strict=True))


@dataclass(frozen=True, slots=True)
class _Insert:
    columns: tuple[str, ...]
    # How many of the first columns are the key on which it updates. 0 if it does not.
    key_length: int
    # It takes the rows as a JSON list of objects.
    before: str
    after: str


@lru_cache(maxsize=512)
def _as_insert(statement: str) -> _Insert | None:
    if not (match := _INSERT.fullmatch(statement)):
        return None
    table, named, conflict, key = match.groups()
    columns = tuple(re.findall(r"\w+", named)) if named else COLUMNS[table]
    keys = tuple(re.findall(r"\w+", key or ""))
    if columns[: len(keys)] != keys:
        return None
    listed = ", ".join(columns)
    before = f"INSERT INTO {table} ({listed}) SELECT {listed} "
    before += f"FROM json_populate_recordset(NULL::{table}, "
    return _Insert(columns, len(keys), before, f"){conflict or ''}")


class PostgresTransaction:
    """Holds statements back until something is read, and joins INSERTs that are alike."""

    def __init__(self, send: Callable[[str], Awaitable[list[Row]]], opening: str = "BEGIN") -> None:
        self.topics: dict[str, None] = {}
        self._send = send
        self._unsent = [opening]
        self._inserts: dict[_Insert, list[Row]] = {}
        self._is_locked = False

    async def fetch(self, query: str, *values: object) -> list[Row]:
        self._add(bound(query, values))
        message, self._unsent = ";".join(self._unsent), []
        return list(map(from_database, await self._send(message)))

    def execute(self, statement: str, *values: object) -> None:
        self.execute_many(statement, [values])

    def execute_many(self, statement: str, rows: Sequence[Row]) -> None:
        if insert := _as_insert(statement):
            self._inserts.setdefault(insert, []).extend(rows)
        else:
            for row in rows:
                self._add(bound(statement, row))

    def lock(self, name: str) -> None:
        """One lock stands for all names. Batches would take several in any order, and deadlock."""
        if not self._is_locked:
            self._is_locked = True
            self._add(f"SELECT pg_advisory_xact_lock({_SHARED_LOCK})")

    def notify(self, *topics: str) -> None:
        self.topics.update(dict.fromkeys(topics))

    def _add(self, statement: str) -> None:
        for insert, rows in self._inserts.items():
            if insert.key_length:  # One statement may not update a row twice.
                rows = list({row[: insert.key_length]: row for row in rows}.values())
            objects = [
                dict(zip(insert.columns, map(to_database, row), strict=True)) for row in rows
            ]
            text = msgspec.json.encode(objects).decode().replace("'", "''")
            self._unsent.append(f"{insert.before}'{text}'{insert.after}")
        self._inserts.clear()
        self._unsent.append(statement)
