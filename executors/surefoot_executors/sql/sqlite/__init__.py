"""SQLite. Opening a file is cheap, so each step opens its own."""

import re
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from surefoot.sql_scanner import SQLITE
from surefoot_executors.sql.connection import (
    NEEDS_AUTOCOMMIT,
    Connection,
    Mode,
    Problem,
    Result,
    refused,
)
from surefoot_executors.sql.parameters import Values, fill
from surefoot_executors.sql.sqlite import pragmas
from surefoot_executors.sql.sqlite.numbers import bind_number
from surefoot_executors.sql.sqlite.schema import Schema
from surefoot_executors.sql.statement import WRITING_VERBS, Statement
from surefoot_executors.sql.url import bad_url

LOCK_WAIT_SECONDS = 5.0
IN_MEMORY = ":memory:"
CREATE_AS = re.compile(r"create (?:temp\w* )?table (if not exists )?([^(]+?) as ")


class Sqlite(Connection):
    dialect = SQLITE
    error = sqlite3.Error

    def __init__(self, url: str) -> None:
        location = url.partition("://")[2]
        if location[:1] not in ("", "/") or location == "/" or "?" in location:
            raise bad_url("must be sqlite:///relative/path or sqlite:////absolute/path")
        self._path = unquote(location[1:]) or IN_MEMORY
        self._db: sqlite3.Connection | None = None
        self._leaves_a_trace = self._path != IN_MEMORY
        self._wrote_in_autocommit = False

    @property
    def _open(self) -> sqlite3.Connection:
        assert self._db is not None
        return self._db

    @staticmethod
    def check(statement: Statement, mode: Mode) -> str | None:
        if mode == "transaction" and statement.verb == "vacuum":
            return f"VACUUM cannot run in a transaction. {NEEDS_AUTOCOMMIT}"
        pragma = pragmas.read(statement)
        return pragma.check(mode) if pragma else None

    @staticmethod
    def only_affects_session(statement: Statement) -> bool:
        pragma = pragmas.read(statement)
        return pragma.sets_connection if pragma else statement.verb in ("attach", "detach")

    @staticmethod
    def explain(error: sqlite3.Error) -> Problem:
        if _code(error) == sqlite3.SQLITE_AUTH:
            return Problem(
                f"{error}: a query is read-only, and no step sets a global PRAGMA", False
            )
        return Problem(str(error), _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED))

    def begin(self, mode: Mode, time_left: float | None) -> None:
        # Not `mode=ro`, which cannot read a file until a crashed writer's journal is rolled back.
        file, access = Path(self._path).absolute(), "rw" if mode == "query" else "rwc"
        uri = IN_MEMORY if self._path == IN_MEMORY else f"{file.as_uri()}?mode={access}"
        # Nothing interrupts the wait for a lock, so it ends just after the attempt's time does.
        wait = LOCK_WAIT_SECONDS if time_left is None else min(LOCK_WAIT_SECONDS, time_left + 0.25)
        try:
            self._db = db = sqlite3.connect(
                uri, timeout=wait, isolation_level=None, check_same_thread=False, uri=True
            )
        except sqlite3.OperationalError as error:
            raise refused(f"{error}: {file}") from None
        self._mode, self._schema, self._pragmas = mode, Schema(db), pragmas.Watch(db)
        db.execute("PRAGMA query_only = ON" if mode == "query" else "PRAGMA foreign_keys = ON")
        db.set_authorizer(pragmas.authorize_query if mode == "query" else pragmas.authorize)

    def query(self, statement: Statement, values: Values, read: Callable[[Result], None]) -> None:
        read(self._run(statement, values))

    def execute(self, statement: Statement, values: Values) -> Result:
        db, pragma = self._open, pragmas.read(statement)
        # The transaction begins as late as it can, since some pragmas do nothing inside one.
        needs_transaction = pragma is None or pragma.belongs_in_transaction
        if self._mode == "transaction" and needs_transaction and not db.in_transaction:
            db.execute("BEGIN IMMEDIATE")
        self._pragmas.before(pragma)
        created = self._table_to_be_filled(statement)
        before = db.total_changes
        try:
            columns, cursor, _ = self._run(statement, values)
            rows = list(cursor)
        finally:
            # INSERT OR FAIL keeps the rows that came before its failure.
            self._wrote_in_autocommit = not db.in_transaction and db.total_changes > before
        self._pragmas.after(pragma, rows)
        self._leaves_a_trace |= columns is not None or statement.verb in ("attach", "vacuum")
        if statement.verb in ("create", "alter", "drop", "rollback"):
            self._schema = Schema(db)
        if created:
            self._wrote_in_autocommit = not db.in_transaction
            return Result(None, (), db.execute(f"SELECT count(*) FROM {created}").fetchone()[0])
        return Result(columns, rows, self._written(statement, db.total_changes - before))

    def _run(self, statement: Statement, values: Values) -> Result:
        bound: list[Any] = []

        def placeholder(index: int, value: Any) -> str:
            is_number = isinstance(value, int | float)
            bound.append(bind_number(value, statement, index, self._schema) if is_number else value)
            return "?"

        cursor = self._open.execute(fill(statement, values, placeholder, empty=""), bound)
        columns = [column[0] for column in cursor.description] if cursor.description else None
        return Result(columns, cursor)

    def _table_to_be_filled(self, statement: Statement) -> str | None:
        """The table of a CREATE TABLE … AS, whose rows SQLite does not count as changes."""
        found = CREATE_AS.match(statement.code)
        if not found:
            return None
        start = statement.words.index("exists" if found[1] else "table") + 1
        name = range(start, statement.words.index("as"))
        if found[1] and self._schema.columns(statement.identifier(name[-1])):
            return None
        return "".join(statement.tokens[index].text for index in name)

    def _written(self, statement: Statement, changes_with_triggers: int) -> int:
        if not changes_with_triggers or statement.main_verb not in WRITING_VERBS:
            return 0
        # `rowcount` misses `WITH … INSERT`. For a view, only its triggers write.
        changes: int = self._open.execute("SELECT changes()").fetchone()[0]
        return changes or (changes_with_triggers if self._schema.writes_view(statement) else 0)

    def verify(self) -> None:
        self._pragmas.verify()
        if self._mode != "query" and not self._leaves_a_trace:
            raise refused("the database is in memory, so what the step wrote would be thrown away")

    def commit(self) -> None:
        if self._open.in_transaction:
            self._open.execute("COMMIT")
        self._wrote_in_autocommit = False

    def refused_commit(self, error: sqlite3.Error) -> bool:
        return _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CONSTRAINT)

    def undo(self) -> bool:
        return self._mode == "transaction" or not self._wrote_in_autocommit

    def reset(self) -> bool:
        return False

    def interrupt(self) -> None:
        if self._db:
            self._db.interrupt()

    def sever(self) -> None:
        """There is no server to wait on."""

    def close(self) -> None:
        if self._db:
            self._db.close()


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


DRIVER = Sqlite
