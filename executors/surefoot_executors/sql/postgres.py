"""PostgreSQL, through psycopg."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.types.numeric import Int4
from psycopg.types.string import TextLoader

from surefoot_executors.sql.connection import (
    BATCH_ROWS,
    CONNECT_SECONDS,
    Connection,
    Problem,
    Result,
    shut_down,
)
from surefoot_executors.sql.statement import Statement, Syntax, check_verb
from surefoot_executors.sql.url import server_options

CURSOR_VERBS = ("select", "with", "values", "table")
# A read-only transaction would still let COPY, or a DO block, write a file.
QUERY_VERBS = (*CURSOR_VERBS, "show", "explain")
CHANGES = ("INSERT", "UPDATE", "DELETE", "MERGE")
# Lost connections, deadlocks, serialization failures, locks, a full server and shutdowns.
PASSING_STATES = ("08", "40001", "40P01", "55P03", "53300", "57P0")
# A refusal to connect comes with no SQLSTATE.
REFUSED_LOGIN = re.compile("authentication failed|does not exist|pg_hba|no password|verify failed")
IN_COMMENT = r"(?:(?!/\*|\*/).)"

FORMATS = "SET LOCAL datestyle = ISO; SET LOCAL intervalstyle = iso_8601"
# Once a statement has read, the transaction can no longer be made writable.
BEGIN_QUERY = f"BEGIN READ ONLY; {FORMATS}; SET LOCAL cursor_tuple_fraction = 1; SELECT"
BEGIN_EXECUTE = f"BEGIN; {FORMATS}"


class TimestampLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = bytes(data).decode()
        try:
            return datetime.fromisoformat(text).isoformat()
        except ValueError:  # `infinity`, or a year that Python lacks.
            return text


def _adapters() -> AdaptersMap:
    """Keeps the server's text for types that Python would round or JSON cannot hold."""
    adapters = AdaptersMap(psycopg.adapters)
    ranges = [each.name for each in adapters.types if each.name.endswith("range")]
    for name in ("numeric", "date", "time", "interval", "inet", "cidr", "uuid", *ranges):
        adapters.register_loader(name, TextLoader)
    for name in ("timestamp", "timestamptz"):
        adapters.register_loader(name, TimestampLoader)
    return adapters


ADAPTERS = _adapters()


class Postgres(Connection):
    syntax = Syntax(
        comment=rf"--[^\n\r]*|/\*(?:{IN_COMMENT}|/\*{IN_COMMENT}*\*/)*\*/",
        quoted=(
            r"""\be'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|"""
            r"(?<![\w$])\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$"
        ),
        placeholder=lambda index: f"${index + 1}",
        check_query=lambda statement: check_verb(statement, QUERY_VERBS),
    )
    error = psycopg.Error

    def __init__(self, url: str) -> None:
        options = {"connect_timeout": str(CONNECT_SECONDS), "keepalives_idle": "30"}
        options |= server_options(url, database_key="dbname") | {"client_encoding": "utf8"}
        self._db = psycopg.connect(
            psycopg.conninfo.make_conninfo("", **options),
            autocommit=True,
            context=ADAPTERS,
            cursor_factory=psycopg.RawCursor,
            prepare_threshold=None,
        )

    @staticmethod
    def explain(error: psycopg.Error) -> Problem:
        # The detail and the context quote rows and parameters.
        message = error.diag.message_primary or " ".join(str(error).split())
        if error.sqlstate:
            return Problem(message, error.sqlstate.startswith(PASSING_STATES))
        lost = isinstance(error, psycopg.OperationalError)
        return Problem(message, lost and not REFUSED_LOGIN.search(message))

    def begin(self, *, read_only: bool, time_left: float | None) -> None:
        self._db.execute(BEGIN_QUERY if read_only else BEGIN_EXECUTE)

    def query(self, statement: Statement, values: list[Any]) -> Result:
        if statement.verb not in CURSOR_VERBS:
            return self.execute(statement, values)
        rows = self._stream(statement, values)
        return Result(next(rows), rows)

    def _stream(self, statement: Statement, values: list[Any]) -> Iterator[Any]:
        """The names of the columns, and then the rows."""
        cursor = psycopg.RawServerCursor(self._db, "surefoot")
        try:
            cursor.execute(statement.text, _typed(values))
            yield [column.name for column in cursor.description or ()]
            while batch := cursor.fetchmany(BATCH_ROWS):
                yield from batch
        finally:
            psycopg.Cursor.close(cursor)  # The end of the transaction closes the server's side.

    def execute(self, statement: Statement, values: list[Any]) -> Result:
        if values:
            cursor = self._db.execute(statement.text, _typed(values))
        else:
            # Like parameters, a pipeline makes the server refuse several statements in one text.
            with self._db.pipeline():
                cursor = self._db.execute(statement.text)
        changed = cursor.rowcount if (cursor.statusmessage or "").startswith(CHANGES) else 0
        if cursor.description is None:
            return Result(None, iter(()), changed)
        return Result([column.name for column in cursor.description], iter(cursor), changed)

    def commit(self) -> None:
        self._db.commit()

    def refused_commit(self, error: psycopg.Error) -> bool:
        # FATAL ends the session, perhaps after the commit. So may what a pooler reports as 08.
        answered = error.diag.severity_nonlocalized == "ERROR"
        return answered and not str(error.sqlstate).startswith(("08", "40003"))

    def reset(self) -> bool:
        self._db.rollback()
        self._db.execute("DISCARD ALL")
        return True

    def interrupt(self) -> None:
        self._db.cancel_safe(timeout=2)

    def sever(self) -> None:
        shut_down(self._db.fileno())

    def close(self) -> None:
        self._db.close()


def _typed(values: list[Any]) -> list[Any]:
    """psycopg would send 200 as a smallint, and `:n * :n` would overflow."""
    return [Int4(each) if type(each) is int and abs(each) < 2**31 else each for each in values]


DRIVER = Postgres
