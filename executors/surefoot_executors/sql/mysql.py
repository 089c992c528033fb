"""MySQL and MariaDB, through PyMySQL."""

import re
from typing import Any

import pymysql
from pymysql.constants import CLIENT, ER, FIELD_TYPE, SERVER_STATUS
from pymysql.converters import conversions, through
from pymysql.cursors import Cursor, SSCursor

from surefoot_executors.sql.connection import (
    CONNECT_SECONDS,
    Connection,
    Problem,
    Result,
    shut_down,
)
from surefoot_executors.sql.statement import Statement, Syntax, check_verb
from surefoot_executors.sql.url import bad_url, server_options

QUERY_VERBS = ("select", "with", "values", "table", "show", "explain", "describe", "desc")
CHANGING_VERBS = ("insert", "update", "delete", "replace", "load", "with")
# Any other statement may commit by itself, as DDL does, or change what a reset leaves alone.
PLAIN_VERBS = (*QUERY_VERBS, *CHANGING_VERBS, "savepoint", "release", "rollback")
# A full server, a shutdown, a lock, a deadlock, a killed session, and lost connections.
PASSING_ERRORS = {0, 1040, 1053, 1203, 1205, 1213, 1927, 2002, 2003, 2006, 2013, 4031}
COM_RESET_CONNECTION = 0x1F
TEXT_OPTIONS = {"host", "user", "database", "unix_socket", "ssl_ca", "ssl_cert", "ssl_key"}
HAS_TABLES_WITHOUT_ROLLBACK = """
    SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine)
    WHERE table_schema = DATABASE() AND transactions <> 'YES' LIMIT 1"""


def _check_query(statement: Statement) -> str | None:
    # A read-only transaction allows this. Comments are searched too, as MySQL runs some of them.
    text = statement.text.lower()
    if "into" in text and re.search(r"(outfile|dumpfile)\b", text):
        return "cannot write INTO OUTFILE or DUMPFILE"
    return check_verb(statement, QUERY_VERBS)


class Mysql(Connection):
    syntax = Syntax(
        comment=r"(?:--\s|#)[^\n]*|/\*(?![Mm]?!).*?\*/",
        quoted=r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|/\*.*?\*/""",
        placeholder=lambda index: f"%({index})s",
        percent="%%",
        check_query=_check_query,
    )
    error = pymysql.Error

    def __init__(self, url: str) -> None:
        self._options = _options(url)
        # Any: a reset, and dropping a result half read, need PyMySQL's private parts.
        self._db: Any = pymysql.connect(**self._options)
        self._stream: SSCursor | None = None
        self._only_plain_statements = True
        self._has_tables_without_rollback: bool | None = None

    @staticmethod
    def explain(error: pymysql.Error) -> Problem:
        code, message = error.args[0], str(error.args[-1]) or "the connection was lost"
        if code == ER.PARSE_ERROR:  # It quotes the statement with its values written in.
            message = re.sub(r"(?s)(near '[^']*)'.*(' at line \d+)$", r"\1…\2", message)
        return Problem(message, code in PASSING_ERRORS)

    def begin(self, *, read_only: bool, time_left: float | None) -> None:
        if not read_only and self._has_tables_without_rollback is None:
            self._has_tables_without_rollback = bool(self._db.query(HAS_TABLES_WITHOUT_ROLLBACK))
        self._db.query("START TRANSACTION READ ONLY" if read_only else "START TRANSACTION")

    def query(self, statement: Statement, values: list[Any]) -> Result:
        # Held until `close`: a cursor that is dropped half read would first read all the rest.
        self._stream = stream = self._db.cursor(SSCursor)
        return self._run(stream, statement, values)

    def execute(self, statement: Statement, values: list[Any]) -> Result:
        was_plain = self._only_plain_statements
        self._only_plain_statements &= statement.verb in PLAIN_VERBS
        cursor = self._db.cursor()
        try:
            result = self._run(cursor, statement, values)
        except pymysql.ProgrammingError as error:
            # It never ran, unless it is a procedure that met the error on its way.
            if error.args[0] == ER.PARSE_ERROR and statement.verb != "call":
                self._only_plain_statements = was_plain
            raise
        rows = list(result.rows)
        only_read = statement.verb == "with" and result.columns is not None
        changed = cursor.rowcount if statement.verb in CHANGING_VERBS and not only_read else 0
        cursor.close()  # Reads a procedure's later results, which may hold an error.
        return Result(result.columns, iter(rows), changed)

    def _run(self, cursor: Cursor, statement: Statement, values: list[Any]) -> Result:
        cursor.execute(statement.text, {str(index): each for index, each in enumerate(values)})
        columns = [column[0] for column in cursor.description] if cursor.description else None
        return Result(columns, iter(cursor))

    def may_outlast_rollback(self, statement: Statement) -> bool:
        return statement.verb not in PLAIN_VERBS or bool(self._has_tables_without_rollback)

    def commit(self) -> None:
        self._db.commit()

    def refused_commit(self, error: pymysql.Error) -> bool:
        return bool(error.args[0] == ER.LOCK_DEADLOCK)

    def undo(self) -> bool:
        self._db.query("DO 0")  # Refreshes the status.
        # After a deadlock the server has rolled back already, and its warning is gone.
        ended = not self._db.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS
        if ended and self._has_tables_without_rollback:
            return False
        self._db.query("ROLLBACK")
        warnings = [code for _, code, _ in self._db.show_warnings()]
        return self._only_plain_statements and ER.WARNING_NOT_COMPLETE_ROLLBACK not in warnings

    def reset(self) -> bool:
        if not self._only_plain_statements:
            return False
        self._db._execute_command(COM_RESET_CONNECTION, b"")
        self._db._read_ok_packet()
        self._db.query("SET NAMES utf8mb4, autocommit = 0")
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


def _options(url: str) -> dict[str, Any]:
    given = server_options(url, database_key="database")
    if unknown := given.keys() - TEXT_OPTIONS - {"port", "password", "charset"}:
        raise bad_url(f"has an option that is not supported: {', '.join(sorted(unknown))}")
    return {name: value for name, value in given.items() if name in TEXT_OPTIONS} | {
        "port": int(given.get("port", 3306)),
        "password": given.get("password", "").encode(),
        "charset": "utf8mb4",  # The server converts from and to whatever its tables use.
        "ssl_verify_identity": "ssl_ca" in given,
        "connect_timeout": CONNECT_SECONDS,
        "client_flag": CLIENT.FOUND_ROWS,  # Counts rows matched, as other databases do.
        "conv": conversions | {FIELD_TYPE.TIME: through},
    }


DRIVER = Mysql
