"""Binds parameters so that PostgreSQL types each one as it would the literal in its place.

Values travel apart from the statement. A number is typed by its digits. Text and null go untyped,
for the server to infer, and so each use of a name gets a placeholder of its own.
"""

import re
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.types import TypeInfo
from psycopg.types.numeric import Int4

from surefoot.exact_json import decimal_of
from surefoot_executors.kit import to_json
from surefoot_executors.sql.parameters import Values, decoded, scalar
from surefoot_executors.sql.postgres.types import TEXT, Catalog
from surefoot_executors.sql.statement import Statement

# These take arguments of any type, so they give the server nothing to infer one from.
TAKES_ANY_TYPE = re.compile("concat(_ws)?|format|count|num_(non)?nulls|pg_typeof|pg_column_size")
MAKES_JSON = re.compile("to_jsonb?|jsonb?_(build_(array|object)|object_agg)")
# As in `interval '1 day'`, a form in which PostgreSQL's grammar has no room for a placeholder.
LITERAL_PREFIXES = ("interval", "date", "time", "timestamp", "timestamptz")


class Binder:
    """Serves one step, as it remembers the types that the server has inferred."""

    def __init__(self, db: psycopg.Connection[Any], catalog: Catalog) -> None:
        self._db = db
        self._catalog = catalog
        self._types: dict[str, list[int]] = {}

    def bind(self, statement: Statement, values: Values) -> tuple[str, list[Any]]:
        text, named = _placeholders(statement, values)
        bound = [None if isinstance(value, list) else value for _, value in named]
        for position, (name, value) in enumerate(named):
            if isinstance(value, list):
                if text not in self._types:
                    self._types[text] = self._infer_types(text, bound)
                element = self._catalog.element(self._types[text][position])
                bound[position] = _array(name, value, element) if element else to_json(value)
        return text, bound

    def _infer_types(self, text: str, bound: list[Any]) -> list[int]:
        """Only the server knows whether a list stands where an array is wanted, or JSON."""
        dumper = Transformer(self._db).get_dumper
        given = [0 if value is None else dumper(value, PyFormat.AUTO).oid for value in bound]
        result = self._db.pgconn.prepare(b"", text.encode(), given)
        if result.status == ExecStatus.COMMAND_OK:
            result = self._db.pgconn.describe_prepared(b"")
        if result.status != ExecStatus.COMMAND_OK:
            error = error_from_result(result)
            raise error if error.sqlstate else psycopg.OperationalError(str(error))
        return [result.param_type(position) for position in range(result.nparams)]


def _placeholders(statement: Statement, values: Values) -> tuple[str, list[tuple[str, Any]]]:
    """The text, and each placeholder's name and value. A list of unknown type is left a list."""
    texts: dict[int, str] = {}
    bound: list[tuple[str, Any]] = []
    numbers: dict[object, int] = {}
    shared = _shared_names(statement)
    for index, name in statement.parameters.items():
        value, form = decoded(name, values[name]), "{}"
        if isinstance(value, list) and (tokens := statement.in_list(index)):
            negated = statement.word(tokens[0] - 1) == "not"
            texts |= dict.fromkeys(range(tokens[0] - negated, tokens.stop), "")
            form = f"{'<> ALL' if negated else '= ANY'} ({{}}{_array_cast(value)})"
            value = _array(name, value, TEXT)
        elif isinstance(value, int | float):
            value = _typed(value)
        elif statement.word(index - 1) in LITERAL_PREFIXES:
            texts[index - 1] = ""
            form, value = f"CAST({{}} AS {statement.word(index - 1)})", scalar(name, value)
        elif assumed := _assumed_type(statement, index, value):
            form, value = f"{{}}::{assumed}", scalar(name, value)
        elif not isinstance(value, list):
            value = scalar(name, value)
        key = (name, form) if name in shared else index
        if key not in numbers:
            bound.append((name, value))
            numbers[key] = len(bound)
        texts[index] = form.format(f"${numbers[key]}")
    return statement.replace(texts), bound


@lru_cache(maxsize=256)
def _shared_names(statement: Statement) -> set[str]:
    """The names that have one placeholder for all their uses.

    GROUP BY, and ORDER BY with DISTINCT, must repeat an expression with the same placeholders.
    """
    shared, is_grouped = set(), False
    for index, word in enumerate(statement.words):
        is_grouped |= (statement.word(index - 1), word) in (("group", "by"), ("order", "by"))
        if is_grouped and index in statement.parameters:
            shared.add(statement.parameters[index])
    return shared


def _assumed_type(statement: Statement, index: int, value: Any) -> str | None:
    """The type to give a parameter where the server would find none."""
    if isinstance(value, bytes):
        return None
    function = statement.argument_of(index) or ""
    if MAKES_JSON.fullmatch(function):
        return "json" if isinstance(value, list | dict) else "text"
    following = " ".join(statement.words[index + 1 : index + 4])
    is_tested = re.match(r"(is (not )?|is|not)null\b", following)
    return "text" if is_tested or TAKES_ANY_TYPE.fullmatch(function) else None


def _typed(number: int | float) -> Any:
    """psycopg would send 200 as a smallint, which `:n * :n` overflows, and 0.1 as a float."""
    if isinstance(number, float):
        return decimal_of(number)
    return Int4(number) if type(number) is int and -(2**31) <= number < 2**31 else number


def _array_cast(items: list[Any]) -> str:
    """Numbers are typed as their literals are, so that `id in (1.5)` is false and no error."""
    numbers = [item for item in items if item is not None]
    if not numbers or any(isinstance(item, str | bool | dict) for item in numbers):
        return ""
    fits = all(isinstance(item, int) and abs(item) < 2**63 for item in numbers)
    return "::bigint[]" if fits else "::numeric[]"


def _array(name: str, items: list[Any], element: TypeInfo) -> str:
    """PostgreSQL's text for an array. A list in a list is a further dimension, or JSON."""
    is_json = element.name in ("json", "jsonb")

    def write(item: Any) -> str:
        if item is None:
            return "NULL"
        if isinstance(item, list) and not is_json:
            return _array(name, item, element)
        value = to_json(item) if is_json else decoded(name, item)
        if isinstance(value, bytes):
            value = rf"\x{value.hex()}"
        text = value if isinstance(value, str) else to_json(value)
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "{" + element.delimiter.join(map(write, items)) + "}"
