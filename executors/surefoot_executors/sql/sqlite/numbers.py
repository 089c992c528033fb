"""SQLite has no decimals. A number is an INTEGER or a REAL, and only TEXT keeps all its digits."""

from decimal import Decimal

from surefoot.exact_json import decimal_of, text_of
from surefoot_executors.sql.connection import refused
from surefoot_executors.sql.sqlite.schema import Schema
from surefoot_executors.sql.statement import WRITING_VERBS, Statement

# By these parts of a declared type, SQLite gives a column its affinity.
TEXT_TYPES = ("char", "clob", "text")
REAL_TYPES = ("real", "floa", "doub")


def bind_number(
    number: int | float, statement: Statement, index: int, schema: Schema
) -> int | float | str:
    if isinstance(number, int) and -(2**63) <= number < 2**63:
        return number
    digits = text_of(number)
    if digits == f"{Decimal(digits):.15g}" == repr(float(digits)):
        return number  # SQLite would make the same text of it.
    declared = schema.declared_type(statement, index)
    if any(part in declared for part in TEXT_TYPES):
        return digits
    real = float(digits)
    rounding_is_meant = any(part in declared for part in REAL_TYPES) or (
        isinstance(number, float) and statement.main_verb not in WRITING_VERBS
    )
    # Programs write a float with the fewest digits that identify it, or with 17.
    if rounding_is_meant or (
        isinstance(number, float)
        and decimal_of(number) in map(Decimal, (repr(real), f"{real:.17g}"))
    ):
        return real
    name = statement.parameters[index]
    raise refused(
        f":{name} has more digits than a number in SQLite can hold. Keep them in a TEXT column "
        f"or with CAST(:{name} AS TEXT), or round them with CAST(:{name} AS REAL)"
    )
