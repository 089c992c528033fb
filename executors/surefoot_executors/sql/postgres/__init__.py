"""PostgreSQL, through psycopg."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import psycopg
from psycopg import sql
from psycopg.errors import Diagnostic

from surefoot.sql_scanner import POSTGRES
from surefoot_executors.kit import Failure
from surefoot_executors.sql import tls
from surefoot_executors.sql.connection import (
    NEEDS_AUTOCOMMIT,
    Connection,
    Mode,
    Problem,
    Result,
    Row,
    check_query_verb,
    convert_columns,
    shut_down,
)
from surefoot_executors.sql.parameters import Values
from surefoot_executors.sql.postgres.counting import counted, rows_written
from surefoot_executors.sql.postgres.options import connection_options
from surefoot_executors.sql.postgres.parameters import Binder
from surefoot_executors.sql.postgres.types import ADAPTERS, Catalog
from surefoot_executors.sql.statement import READING_VERBS, Statement

BATCH_ROWS = 1000
CURSOR_VERBS = (*READING_VERBS, "with")
# A read-only transaction would still let COPY, or a DO block, write a file.
QUERY_VERBS = (*CURSOR_VERBS, "show", "explain")
# It allows these functions too, and then its rollback throws away what they did.
WRITING_FUNCTION = re.compile(
    r"\b(pg_notify|lo_(?:creat|create|import|export|from_bytea|put|unlink)) \("
)
COPIES_WITH_CLIENT = re.compile(r"copy .*\b(from|to) (stdin|stdout)\b")
SESSION_ONLY = re.compile(
    r"(set|reset|discard|listen|unlisten|lock|prepare|deallocate|declare|load)\b"
    r"|select (pg_(try_)?advisory_(xact_)?lock(_shared)?|set_config) "
    r"\((?:[^()]|\([^()]*\))*\)( as \S+)?$"
)
# Outside a transaction, these commit on their way, so a failure can leave a part of their work.
NOT_ATOMIC = re.compile(r"(call|do|vacuum|analy[sz]e|cluster|reindex)\b|.* concurrently\b")
# Warnings that the statement did nothing: it needs a transaction, or the right to grant or revoke.
DID_NOTHING = ("25P01", "01007", "01006")
# Lost connections, deadlocks, serialization failures, locks, a full server and shutdowns.
PASSING_STATES = ("08", "40001", "40P01", "55P03", "53300", "57P0")
# A refusal to connect comes with no SQLSTATE.
REFUSED_LOGIN = re.compile("authentication failed|does not exist|pg_hba|no password")
UNVERIFIED = re.compile("verify failed|does not support SSL|not match host name|root certificate")
NOT_JSON = re.compile("syntax for type json|is of type jsonb? but")
ADVICE = {
    "25001": NEEDS_AUTOCOMMIT,
    "2D000": NEEDS_AUTOCOMMIT,
    "42P18": "Give it a type, as in :name::text",
    "42725": "Give its arguments a type, as in :name::int[]",
}
# So that values come as ISO 8601 and with all their digits, whatever the server's defaults are.
FORMATS = ("datestyle = ISO", "intervalstyle = iso_8601", "extra_float_digits = 3")


class Postgres(Connection):
    dialect = POSTGRES
    error = psycopg.Error

    def __init__(self, url: str) -> None:
        options, schemas = connection_options(url)
        self._db = psycopg.connect(
            psycopg.conninfo.make_conninfo("", **options),
            autocommit=True,
            context=ADAPTERS,
            cursor_factory=psycopg.RawCursor,
            prepare_threshold=None,
        )
        self._settings = list(FORMATS)
        if schemas:
            path = sql.SQL(", ").join(map(sql.Identifier, schemas))
            self._settings.append(f"search_path = {path.as_string(self._db)}")
        self._catalog = Catalog(self._db)
        self._db.add_notice_handler(self._notice)

    @staticmethod
    def check(statement: Statement, mode: Mode) -> str | None:
        if COPIES_WITH_CLIENT.match(statement.code):
            return "a step has no STDIN or STDOUT for COPY. Use INSERT with `each`, or a query"
        if mode != "query":
            return None
        if function := WRITING_FUNCTION.search(statement.code):
            return f"a query is read-only, so {function[1]} belongs in execute"
        return check_query_verb(statement, QUERY_VERBS)

    @staticmethod
    def only_affects_session(statement: Statement) -> bool:
        return bool(SESSION_ONLY.match(statement.code))

    @staticmethod
    def explain(error: psycopg.Error) -> Problem:
        # The detail and the context quote rows and parameters.
        message = error.diag.message_primary or " ".join(str(error).split())
        if error.sqlstate:
            if error.sqlstate in ADVICE and "SET TRANSACTION" not in message:
                message += f". {ADVICE[error.sqlstate]}"
            elif NOT_JSON.search(message):
                message += ". to_jsonb(:name) makes JSON of any value"
            return Problem(message, error.sqlstate.startswith(PASSING_STATES))
        if UNVERIFIED.search(message):
            return Problem(f"{message}. {tls.ADVICE.format(ca_option='sslrootcert')}", False)
        lost = isinstance(error, psycopg.OperationalError)
        return Problem(message, lost and not REFUSED_LOGIN.search(message))

    def begin(self, mode: Mode, time_left: float | None) -> None:
        self._mode, self._binder = mode, Binder(self._db, self._catalog)
        self._did_nothing: str | None = None
        self._may_have_committed = False
        scope = "SESSION" if mode == "autocommit" else "LOCAL"
        settings = "; ".join(f"SET {scope} {setting}" for setting in self._settings)
        if mode == "query":
            # Once a statement has read, the transaction can no longer be made writable.
            settings = f"BEGIN READ ONLY; {settings}; SET LOCAL cursor_tuple_fraction = 1; SELECT"
        self._db.execute(f"BEGIN; {settings}" if mode == "transaction" else settings)

    def query(self, statement: Statement, values: Values, read: Callable[[Result], None]) -> None:
        if statement.verb not in CURSOR_VERBS:
            return read(self.execute(statement, values))
        cursor = psycopg.RawServerCursor(self._db, "surefoot")
        try:
            cursor.execute(*self._binder.bind(statement, values))
            return read(self._result(cursor, _batches(cursor)))
        finally:
            psycopg.Cursor.close(cursor)  # The end of the transaction closes the server's side.

    def execute(self, statement: Statement, values: Values) -> Result:
        counting = counted(statement) if statement.verb == "with" else None
        text, bound = self._binder.bind(counting.statement if counting else statement, values)
        self._may_have_committed = self._mode == "autocommit"
        try:
            cursor = self._execute_one(text, bound)
        except psycopg.Error as error:
            # An error of class 42 is found before the work starts, except inside a procedure.
            is_procedure = statement.verb in ("call", "do")
            never_ran = str(error.sqlstate).startswith("42") and not is_procedure
            self._may_have_committed &= bool(NOT_ATOMIC.match(statement.code)) and not never_ran
            raise
        if self._did_nothing:
            self._may_have_committed &= not self.only_affects_session(statement)
            raise Failure("sql_failed", self._did_nothing)
        result = self._result(cursor, cursor)
        if counting:
            return counting.split(result)
        return result._replace(written=rows_written(statement, cursor))

    def _execute_one(self, text: str, bound: list[Any]) -> psycopg.Cursor[Row]:
        if bound:
            return self._db.execute(text, bound)
        # Like parameters, a pipeline makes the server refuse several statements in one text.
        with self._db.pipeline():
            return self._db.execute(text)

    def _result(self, cursor: psycopg.Cursor[Row], rows: Iterable[Row]) -> Result:
        columns = cursor.description
        if columns is None:
            return Result(None, ())
        converters = self._catalog.converters([column.type_code for column in columns])
        return Result([column.name for column in columns], convert_columns(rows, converters))

    def _notice(self, notice: Diagnostic) -> None:
        message = notice.message_primary or ""
        is_warning = notice.severity_nonlocalized == "WARNING"
        if is_warning and notice.sqlstate in DID_NOTHING:
            self._did_nothing = self._did_nothing or message
        if self.log:
            self.log(message, "warning" if is_warning else "info")

    def commit(self) -> None:
        self._db.commit()
        self._may_have_committed = False

    def refused_commit(self, error: psycopg.Error) -> bool:
        # FATAL ends the session, perhaps after the commit. So may what a pooler reports as 08.
        answered = error.diag.severity_nonlocalized == "ERROR"
        return answered and not str(error.sqlstate).startswith(("08", "40003"))

    def undo(self) -> bool:
        if self._mode == "autocommit":
            self._db.execute("SELECT")  # Raises if the statement's answer was lost.
        return not self._may_have_committed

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


def _batches(cursor: psycopg.Cursor[Row]) -> Iterator[Row]:
    while True:
        batch = cursor.fetchmany(BATCH_ROWS)
        yield from batch
        if len(batch) < BATCH_ROWS:
            return


DRIVER = Postgres
