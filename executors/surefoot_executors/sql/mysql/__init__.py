"""MySQL and MariaDB, through PyMySQL."""

import re
import ssl
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import pymysql
from pymysql.constants import ER, SERVER_STATUS
from pymysql.cursors import SSCursor

from surefoot.exact_json import text_of
from surefoot.sql_scanner import MYSQL, MYSQL_NO_BACKSLASH_ESCAPES
from surefoot_executors.kit import Failure
from surefoot_executors.sql import tls
from surefoot_executors.sql.connection import (
    Connection,
    Mode,
    Problem,
    Result,
    check_query_verb,
    refused,
    shut_down,
)
from surefoot_executors.sql.mysql.engines import Engines
from surefoot_executors.sql.mysql.options import connection_options
from surefoot_executors.sql.mysql.results import (
    is_truncation,
    read_result,
    rows_written,
    without_fragments,
)
from surefoot_executors.sql.mysql.times import Times
from surefoot_executors.sql.parameters import Values, check_values, fill
from surefoot_executors.sql.statement import READING_VERBS, WRITING_VERBS, Statement, parse

T = TypeVar("T")

QUERY_VERBS = (*READING_VERBS, "with", "show", "explain", "describe", "desc")
# Any other statement may commit by itself, as DDL does, or change what a reset leaves alone.
PLAIN_VERBS = (*QUERY_VERBS, *WRITING_VERBS, "load", "savepoint", "release", "rollback")
# They report a failure as a row, and not as an error.
MAINTENANCE_VERBS = ("analyze", "optimize", "repair")
SESSION_ONLY = re.compile(
    r"set (?!password|default|statement|resource|.*(\b(global|persist\w*)\b|\())"
    r"|(use|lock|unlock|prepare|deallocate)\b"
    r"|(select|do) get_lock \((?:[^()]|\([^()]*\))*\)( as \S+)?$"
)
SETS_ISOLATION = re.compile(
    r"set (session |local )?transaction |set .*\b(tx|transaction)_(isolation|read_only)\b"
)
# A full server, a shutdown, a lock, a deadlock, a killed session, and lost connections.
PASSING_ERRORS = {0, 1040, 1053, 1203, 1205, 1213, 1927, 2002, 2003, 2006, 2013, 4031}
CANNOT_CONNECT, NO_TLS = 2003, 2026
COM_RESET_CONNECTION = 0x1F
# MariaDB keeps 64 warnings by default, and a truncation could be the 65th.
SESSION = "SET NAMES utf8mb4, autocommit = 0 /*M! , max_error_count = 65535 */"


class Mysql(Connection):
    """In autocommit mode too, a statement is in a transaction until its warnings have been read."""

    dialect = MYSQL
    error = pymysql.Error

    def __init__(self, url: str) -> None:
        # Any: a reset, and dropping a result half read, need PyMySQL's private parts.
        self._db: Any
        self._db, self._options = _connect(connection_options(url))
        self._stream: SSCursor | None = None
        self._engines = Engines(self._db)
        self._db.query(SESSION)
        with self._db.cursor() as cursor:
            cursor.execute("SELECT @@init_connect")
            # A reset would undo what it set, and the server would not run it again.
            self._reusable = not cursor.fetchone()[0]

    @staticmethod
    def check(statement: Statement, mode: Mode) -> str | None:
        if mode != "query":
            return None
        # A read-only transaction allows this. Comments are searched too, as MySQL runs some.
        text = statement.source.lower()
        if "into" in text and re.search(r"(outfile|dumpfile)\b", text):
            return "a query is read-only, and cannot write INTO OUTFILE or DUMPFILE"
        if statement.verb == "select" and " into @" in statement.code:
            return "what a query selects INTO a variable would be thrown away"
        return check_query_verb(statement, QUERY_VERBS)

    @staticmethod
    def only_affects_session(statement: Statement) -> bool:
        return bool(SESSION_ONLY.match(statement.code))

    @staticmethod
    def explain(error: pymysql.Error) -> Problem:
        code, message = error.args[0], str(error.args[-1]) or "the connection was lost"
        cause = getattr(error, "original_exception", None)
        if code == NO_TLS or isinstance(cause, ssl.SSLCertVerificationError):
            return Problem(f"{message}. {tls.ADVICE.format(ca_option='ssl_ca')}", False)
        return Problem(without_fragments(code, message), code in PASSING_ERRORS)

    def begin(self, mode: Mode, time_left: float | None) -> None:
        self._mode = mode
        self._times: dict[Statement, Times] = {}
        self._has_used_tables = False
        self._may_have_committed = False
        self._used_table_without_rollback = False
        self._engines.forget_old_answers()
        self._db.query("START TRANSACTION READ ONLY" if mode == "query" else "START TRANSACTION")

    def query(self, statement: Statement, values: Values, read: Callable[[Result], None]) -> None:
        def run(text: str) -> None:
            # Held until `close`: a cursor that is dropped half read would first read all the rest.
            self._stream = stream = self._db.cursor(SSCursor)
            stream.execute(text)
            read(read_result(stream))
            self._read_warnings()

        self._run(statement, values, run)

    def execute(self, statement: Statement, values: Values) -> Result:
        self._reusable &= statement.verb in PLAIN_VERBS
        if SETS_ISOLATION.match(statement.code):
            self._end_unused_transaction()
        self._has_used_tables |= not self.only_affects_session(statement)
        before = self._may_have_committed
        self._may_have_committed |= _may_commit(statement)
        try:
            return self._run(statement, values, partial(self._execute, statement))
        except pymysql.ProgrammingError as error:
            # It never ran, unless it is a procedure that met the error on its way.
            if error.args[0] == ER.PARSE_ERROR and statement.verb != "call":
                self._may_have_committed = before
            raise

    def _end_unused_transaction(self) -> None:
        """A level of isolation applies from the next transaction on."""
        if self._mode == "transaction" and self._has_used_tables:
            raise refused(
                "SET TRANSACTION does nothing once the transaction has begun. "
                "Put it before the step's other statements"
            )
        self._db.rollback()

    def _execute(self, statement: Statement, text: str) -> Result:
        with self._db.cursor() as cursor:  # Closing reads a procedure's later results and errors.
            cursor.execute(text)
            columns, rows, _ = read_result(cursor)
            result = Result(columns, list(rows), rows_written(statement, cursor))
        self._read_warnings()
        if statement.verb in MAINTENANCE_VERBS and columns and columns[-1] == "Msg_text":
            for *_, level, message in result.rows:
                if level.lower() == "error":
                    raise Failure("sql_failed", message)
        return result

    def _run(self, statement: Statement, values: Values, run: Callable[[str], T]) -> T:
        # Values are written into the text, so it must be scanned just as the server will scan it.
        if self._db.server_status & SERVER_STATUS.SERVER_STATUS_NO_BACKSLASH_ESCAPES:
            statement = parse(statement.source, MYSQL_NO_BACKSLASH_ESCAPES)
            check_values(statement, values)
        if statement not in self._times:
            self._times[statement] = Times(statement)
        times = self._times[statement]

        def literal(index: int, value: Any) -> str:
            if isinstance(value, float):
                return text_of(value)  # PyMySQL would add `e0`, which makes a decimal a float.
            return times.literal(index, value) or str(self._db.escape(value))

        def attempt() -> T:
            return run(fill(statement, values, literal, empty="SELECT NULL FROM DUAL WHERE FALSE"))

        return times.settle(values, attempt, self._savepoint)

    def _savepoint(self) -> Callable[[], bool]:
        """Gives a function that goes back to now, and returns whether it undid everything."""
        if self._mode == "query":
            return lambda: True
        self._db.query("SAVEPOINT surefoot")

        def go_back() -> bool:
            try:
                return self._roll_back("ROLLBACK TO SAVEPOINT surefoot")
            except pymysql.OperationalError:  # A commit has released it.
                return False

        return go_back

    def _roll_back(self, command: str) -> bool:
        self._db.query(command)
        return all(code != ER.WARNING_NOT_COMPLETE_ROLLBACK for _, code, _ in self._warnings())

    def _warnings(self) -> Sequence[tuple[str, int, str]]:
        return self._db.show_warnings() if self._db._result.warning_count else ()

    def _read_warnings(self) -> None:
        warnings = self._warnings()
        for level, code, message in warnings:
            if is_truncation(level, code, message):
                raise pymysql.DataError(code, message)
        if self.log:
            for level, code, message in warnings:
                self.log(without_fragments(code, message), "info" if level == "Note" else "warning")

    def may_outlast_rollback(self, statement: Statement) -> bool:
        if _may_commit(statement):
            return True
        if statement.verb not in PLAIN_VERBS or not self._engines.lack_rollback(statement):
            return False
        self._used_table_without_rollback = True
        return True

    def commit(self) -> None:
        self._db.commit()
        self._may_have_committed = self._used_table_without_rollback = False

    def refused_commit(self, error: pymysql.Error) -> bool:
        return bool(error.args[0] == ER.LOCK_DEADLOCK)

    def undo(self) -> bool:
        self._db.query("DO 0")  # Refreshes the status.
        # After a deadlock the server has rolled back already, and its warning is gone.
        ended = not self._db.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS
        if ended and self._used_table_without_rollback:
            return False
        return self._roll_back("ROLLBACK") and not self._may_have_committed

    def reset(self) -> bool:
        if not self._reusable:
            return False
        self._db._execute_command(COM_RESET_CONNECTION, b"")
        self._db._read_ok_packet()
        self._db.query(SESSION)
        return True

    def interrupt(self) -> None:
        impatient: dict[str, Any] = {"connect_timeout": 2, "read_timeout": 2}
        with pymysql.connect(**self._options | impatient) as other:
            other.query(f"KILL QUERY {self._db.thread_id():d}")

    def sever(self) -> None:
        if sock := self._db._sock:
            shut_down(sock.fileno())

    def close(self) -> None:
        if self._db._result:
            self._db._result.unbuffered_active = False  # Or the rest of it would be read first.
        if self._db.open:
            self._db.close()


def _connect(servers: list[dict[str, Any]]) -> tuple[Any, dict[str, Any]]:
    """A connection to the first server that can be reached, and that server's options."""
    for options in servers[:-1]:
        try:
            return pymysql.connect(**options), options
        except pymysql.OperationalError as error:
            if error.args[0] != CANNOT_CONNECT:
                raise
    return pymysql.connect(**servers[-1]), servers[-1]


def _may_commit(statement: Statement) -> bool:
    if statement.verb == "set" and "autocommit" not in statement.words:
        return not Mysql.only_affects_session(statement)
    return statement.verb not in PLAIN_VERBS


DRIVER = Mysql
