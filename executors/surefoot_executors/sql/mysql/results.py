"""What MySQL's answer to a statement means: its rows, its count and its warnings."""

import re
from typing import Any

from pymysql.constants import ER, FIELD_TYPE, FLAG

from surefoot_executors.sql.connection import Result, convert_columns
from surefoot_executors.sql.statement import Statement

# Warnings that a value or a result was cut, or replaced by another, to make it fit.
TRUNCATIONS = {
    *(ER.WARN_DATA_TRUNCATED, ER.TRUNCATED_WRONG_VALUE, ER.TRUNCATED_WRONG_VALUE_FOR_FIELD),
    *(ER.WARN_DATA_OUT_OF_RANGE, ER.DATA_TOO_LONG, ER.INVALID_CHARACTER_STRING),
    *(ER.BAD_NULL_ERROR, ER.WARN_NULL_TO_NOTNULL, ER.NO_DEFAULT_FOR_FIELD),
    *(ER.CUT_VALUE_GROUP_CONCAT, ER.WARN_ALLOWED_PACKET_OVERFLOWED, ER.WARN_TOO_MANY_RECORDS),
    1525,  # MySQL: a value that is not a time.
    *(1916, 1918, 1977),  # MariaDB: a conversion that overflowed or lost characters.
    *(1931, 4186),  # MariaDB: a query that was ended at a limit of rows or of recursion.
}
# They run statements that the text does not show. `''` is a comment that the server runs.
OPAQUE_VERBS = ("call", "execute", "''")


def read_result(cursor: Any) -> Result:
    if not cursor.description:
        return Result(None, ())
    converters = {
        column: _computed_bits if field.flags & FLAG.BINARY else int.from_bytes
        for column, field in enumerate(cursor._result.fields)
        if field.type_code == FIELD_TYPE.BIT
    }
    return Result([column[0] for column in cursor.description], convert_columns(cursor, converters))


def _computed_bits(value: bytes) -> int:
    """For MAX or COALESCE of a BIT column, MariaDB sends the number's digits and not its bits."""
    return int(value) if value.isdigit() else int.from_bytes(value)


def rows_written(statement: Statement, cursor: Any) -> int | None:
    """The server's "affected rows" count a row twice if it was replaced or updated by an insert."""
    verb, affected = statement.main_verb, int(cursor.rowcount)
    if verb in OPAQUE_VERBS or (verb == "analyze" and "r_rows" in str(cursor.description)):
        return None
    updates_duplicates = " on duplicate key update " in statement.code
    if cursor.description:  # From RETURNING, which also gives a duplicate that was left as it was.
        if updates_duplicates:
            return None
        return affected if verb in ("insert", "replace", "delete") else 0
    # Such as `Records: 3  Duplicates: 1  Warnings: 0`, in any language, after a byte of length.
    info = [int(number) for number in re.findall(rb"\d+", (cursor._result.message or b"")[1:])]
    ignores = re.search(rf"\b{verb} (\w+ )?ignore ", statement.code)
    match verb, info:
        case "update", [matched, _, _] if not ignores:
            return matched  # As in other databases, a row counts if it is set to what it held.
        case "insert", [records, duplicates, _]:
            return (records if ignores else affected) - duplicates
        case "insert" | "replace", []:  # There is none for a single row.
            return min(affected, 1)
        case "replace", [records, _, _]:
            return records
        case "create", [records, _, _]:
            return min(records, affected)
        case "load", [records, _, skipped, _]:
            return records - skipped
        case "update" | "delete", _:
            return affected
    return 0


def is_truncation(level: str, code: int, message: str) -> bool:
    """A note is about rounding to a column's scale, and a cast to CHAR(n) is meant to cut."""
    return level != "Note" and code in TRUNCATIONS and not re.search(r"(CHAR|BINARY)\(\d", message)


def without_fragments(code: int, message: str) -> str:
    """Drops quotations that may begin or end in the middle of a value."""
    if code == ER.PARSE_ERROR:
        return re.sub(r"(?s)(near '[^']*)'.*(' at line \d+)$", r"\1…\2", message)
    if code == ER.DUP_ENTRY:
        return re.sub(r"(?s)'.*\.\.\.'", "'…'", message)
    return re.sub(r"(?s)'\\x[0-9A-F]{2}.*?'(?= for |$)", "'…'", message)
