"""SQLite. Opening a file is cheap, so each step opens its own."""

import sqlite3
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from surefoot_executors.kit import Failure
from surefoot_executors.sql.connection import Connection, Problem, Result
from surefoot_executors.sql.statement import Statement, Syntax
from surefoot_executors.sql.url import bad_url

LOCK_WAIT_SECONDS = 5.0
# These outlive the connection: they apply to the whole process.
PROCESS_PRAGMAS = {"hard_heap_limit", "soft_heap_limit", "temp_store_directory"}
# Their argument names what to read, where any other pragma's is a value to set.
READING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_info", "index_xinfo", "index_list"),
    *("foreign_key_check", "foreign_key_list", "integrity_check", "quick_check"),
}


class Sqlite(Connection):
    syntax = Syntax(
        comment=r"--[^\n]*|/\*.*?(?:\*/|\Z)",
        quoted=r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]""",
        placeholder=lambda index: f"?{index + 1}",
    )
    error = sqlite3.Error

    def __init__(self, url: str) -> None:
        location = url.partition("://")[2]
        if location[:1] not in ("", "/") or "?" in location:
            raise bad_url("must be sqlite:///relative/path or sqlite:////absolute/path")
        self._path = unquote(location[1:]) or ":memory:"
        self._db: sqlite3.Connection | None = None

    @property
    def _open(self) -> sqlite3.Connection:
        assert self._db is not None
        return self._db

    @staticmethod
    def explain(error: sqlite3.Error) -> Problem:
        if _code(error) == sqlite3.SQLITE_AUTH:
            return Problem(
                f"{error}: a query is read-only, and no step sets a global PRAGMA", False
            )
        return Problem(str(error), _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED))

    def begin(self, *, read_only: bool, time_left: float | None) -> None:
        # Not `mode=ro`, which cannot read a file until a crashed writer's journal is rolled back.
        file, mode = Path(self._path).absolute(), "rw" if read_only else "rwc"
        uri = ":memory:" if self._path == ":memory:" else f"{file.as_uri()}?mode={mode}"
        # Nothing interrupts the wait for a lock, so it ends just after the attempt's time does.
        wait = LOCK_WAIT_SECONDS if time_left is None else min(LOCK_WAIT_SECONDS, time_left + 0.25)
        try:
            db = sqlite3.connect(uri, wait, isolation_level=None, check_same_thread=False, uri=True)
        except sqlite3.OperationalError as error:
            raise Failure("sql_failed", f"{error}: {file}", effect="none") from None
        self._db = db
        if read_only:
            db.execute("PRAGMA query_only = ON")
        else:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE")
        db.set_authorizer(_authorize_query if read_only else _authorize)

    def query(self, statement: Statement, values: list[Any]) -> Result:
        cursor = self._open.execute(statement.text, values)
        columns = [column[0] for column in cursor.description] if cursor.description else None
        return Result(columns, cursor)

    def execute(self, statement: Statement, values: list[Any]) -> Result:
        before = self._open.total_changes
        columns, cursor, _ = self.query(statement, values)
        rows = list(cursor)
        # `rowcount` misses `WITH … INSERT`, and `total_changes` counts what triggers did.
        changed = self._open.total_changes > before and self._open.execute("SELECT changes()")
        return Result(columns, iter(rows), changed.fetchone()[0] if changed else 0)

    def commit(self) -> None:
        self._open.execute("COMMIT")

    def refused_commit(self, error: sqlite3.Error) -> bool:
        return _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CONSTRAINT)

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


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    denied = action == sqlite3.SQLITE_PRAGMA and str(name).lower() in PROCESS_PRAGMAS
    return sqlite3.SQLITE_DENY if denied else sqlite3.SQLITE_OK


def _authorize_query(action: int, name: str | None, argument: str | None, *_: str | None) -> int:
    """Stops what `query_only` lets through: ATTACH and VACUUM INTO make files, and PRAGMA sets."""
    sets = action == sqlite3.SQLITE_PRAGMA and argument is not None
    denied = action == sqlite3.SQLITE_ATTACH or (sets and str(name).lower() not in READING_PRAGMAS)
    return sqlite3.SQLITE_DENY if denied else sqlite3.SQLITE_OK


DRIVER = Sqlite
