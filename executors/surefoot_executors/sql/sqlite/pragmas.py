"""SQLite ignores a PRAGMA that it does not know or cannot apply. Here each works or is refused."""

import sqlite3
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

from surefoot_executors.sql.connection import NEEDS_AUTOCOMMIT, Mode, refused
from surefoot_executors.sql.statement import Statement

# These outlive the connection: they apply to the whole process.
PROCESS = {"hard_heap_limit", "soft_heap_limit", "temp_store_directory"}
# Their argument names what to read, where any other pragma's is a value to set.
READING = {
    *("table_info", "table_xinfo", "table_list", "index_info", "index_xinfo", "index_list"),
    *("foreign_key_check", "foreign_key_list", "integrity_check", "quick_check"),
}
# These write to the file, and a rollback undoes them.
WRITING = {
    *("user_version", "application_id", "schema_version", "default_cache_size"),
    *("incremental_vacuum", "optimize"),
}
# These change the file's format, where they can. They have no effect inside a transaction.
FORMAT = {"journal_mode", "page_size", "auto_vacuum", "encoding"}
AUTO_VACUUM_MODES = {"none": "0", "full": "1", "incremental": "2"}
OFF = ("0", "off", "no", "false")


class Pragma(NamedTuple):
    schema: str  # With its dot, or empty.
    name: str
    argument: str | None

    @property
    def sets_connection(self) -> bool:
        lasts = self.name in WRITING or self.name in FORMAT or self.name == "wal_checkpoint"
        return self.argument is not None and not lasts and self.name not in READING

    @property
    def belongs_in_transaction(self) -> bool:
        return self.name in WRITING or self.name == "defer_foreign_keys"

    def check(self, mode: Mode) -> str | None:
        if self.name not in _known_pragmas():
            return f"SQLite has no PRAGMA {self.name}"
        if mode == "transaction" and self.name in FORMAT and self.argument is not None:
            return f"PRAGMA {self.name} does nothing in a transaction. {NEEDS_AUTOCOMMIT}"
        return None


def read(statement: Statement) -> Pragma | None:
    if statement.word(0) != "pragma":
        return None
    name = 3 if statement.word(2) == "." else 1
    if not statement.word(name):
        return None
    schema = f"{statement.tokens[1].text}." if name == 3 else ""
    argument = "".join(token.text for token in statement.tokens[name + 2 :]).strip("'\")").lower()
    return Pragma(schema, statement.identifier(name).lower(), argument or None)


class Watch:
    """Follows the statements of one step, and raises where a pragma did not have its effect."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._ignored_foreign_keys = False
        self._formats: dict[str, str] = {}

    def before(self, pragma: Pragma | None) -> None:
        # At the end of a step it does no harm, and SQLite's recipe for altering a table has it.
        if pragma is None and self._ignored_foreign_keys:
            raise refused(
                "PRAGMA foreign_keys does nothing once the transaction has begun. "
                "Put it before the step's other statements"
            )

    def after(self, pragma: Pragma | None, rows: list[Any]) -> None:
        if pragma is None:
            return
        if pragma.name == "foreign_key_check" and rows and not self._get("foreign_keys"):
            table, rowid, parent, _ = rows[0]
            raise refused(
                f"PRAGMA foreign_key_check failed: row {rowid} of {table} has no row in {parent}"
            )
        if pragma.argument is None:
            return
        if pragma.name == "foreign_keys":
            self._ignored_foreign_keys = self._get("foreign_keys") == (pragma.argument in OFF)
        elif pragma.name in FORMAT:
            wanted = AUTO_VACUUM_MODES.get(pragma.argument, pragma.argument)
            self._formats[pragma.schema + pragma.name] = wanted

    def verify(self) -> None:
        for name, wanted in self._formats.items():
            actual = str(self._get(name))
            # Asked for `utf16`, SQLite answers `UTF-16le`.
            if not actual.lower().replace("-", "").startswith(wanted.replace("-", "")):
                raise refused(
                    f"PRAGMA {name} is still {actual}. Where the file has tables, "
                    "page_size and auto_vacuum need a VACUUM after them in the same step"
                )

    def _get(self, name: str) -> Any:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]


@cache
def _known_pragmas() -> set[str]:
    with closing(sqlite3.connect(":memory:")) as db:
        return {name for (name,) in db.execute("PRAGMA pragma_list")}


def authorize(action: int, name: str | None, *_: str | None) -> int:
    denied = action == sqlite3.SQLITE_PRAGMA and str(name).lower() in PROCESS
    return sqlite3.SQLITE_DENY if denied else sqlite3.SQLITE_OK


def authorize_query(action: int, name: str | None, argument: str | None, *_: str | None) -> int:
    """Stops what `query_only` lets through: ATTACH and VACUUM INTO make files, and PRAGMA sets."""
    sets = action == sqlite3.SQLITE_PRAGMA and argument is not None
    denied = action == sqlite3.SQLITE_ATTACH or (sets and str(name).lower() not in READING)
    return sqlite3.SQLITE_DENY if denied else sqlite3.SQLITE_OK
