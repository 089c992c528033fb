"""Python values as JSON text, exactly and within the limits.

Script workers load this file by its path, in environments that hold nothing of Surefoot.
It must import only `surefoot.exact_json`, which they load first, and little else.
"""

from __future__ import annotations

import sys

from surefoot.exact_json import MAX_DIGITS, TooManyDigits, dumps, loads
from surefoot.exact_json import printable as printable

TYPE_CHECKING = False  # Importing `typing` would slow every worker's start.
if TYPE_CHECKING:
    from datetime import timedelta
    from typing import Any

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 200

sys.set_int_max_str_digits(MAX_DIGITS)


class UnusableOutput(Exception):
    """The work was done, but its output cannot be used. The step fails and is never run again."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


def parse_json(text: str | bytes) -> Any:
    """Reads JSON, keeping numbers' digits. Raises ValueError for anything else, NaN included."""
    try:
        return loads(text if isinstance(text, str) else text.decode("utf-8-sig"))
    except RecursionError:
        raise ValueError(f"the JSON is nested more than {MAX_DEPTH} levels deep") from None


def to_json(value: object, *, depth: int = 0) -> str:
    """Writes a value that sits `depth` levels down in an output. Raises UnusableOutput."""
    plain = _plain(value, (), MAX_DEPTH - depth)
    try:
        text = dumps(plain)
    except TooManyDigits:
        raise _too_large(f"holds a number of more than {MAX_DIGITS:,} digits") from None
    except ValueError:
        raise _invalid("NaN, Infinity or a fraction beyond 1e308") from None
    check_size(byte_length(text))
    return text


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise _too_large(f"is {size / 2**20:.1f} MiB, and the limit is {MAX_BYTES // 2**20} MiB")


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def _plain(value: object, parents: tuple[object, ...], levels: int) -> object:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if not isinstance(value, (dict, list, tuple)):
        import decimal

        if isinstance(value, decimal.Decimal):
            return value
        return _plain(_convert(value), parents, levels)
    if len(parents) >= levels:
        if len(set(map(id, parents))) < len(parents):
            raise _invalid("a value that contains itself")
        raise _too_large(f"is nested more than {MAX_DEPTH} levels deep")
    parents = (*parents, value)
    if not isinstance(value, dict):
        return [item if type(item) in _SCALARS else _plain(item, parents, levels) for item in value]
    for key in value:
        # `json` would turn 1 into "1", and lose an item if both were there.
        if not isinstance(key, str):
            raise _invalid(f"a key of type {type(key).__name__}")
    return {
        key: item if type(item) in _SCALARS else _plain(item, parents, levels)
        for key, item in value.items()
    }


def _convert(value: object) -> object:
    import base64
    import dataclasses
    import datetime
    import uuid

    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return _iso_duration(value)
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return {"base64": base64.b64encode(value).decode()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise _invalid(f"a value of type {type(value).__name__}")


def _iso_duration(span: timedelta) -> str:
    sign, span = "-" if span.days < 0 else "", abs(span)
    seconds = f"{span.seconds % 60}.{span.microseconds:06}".rstrip("0").rstrip(".")
    parts = (f"{span.seconds // 3600}H", f"{span.seconds // 60 % 60}M", f"{seconds}S")
    time = "".join(part for part in parts if part[:-1] != "0")
    if span.days:
        return f"{sign}P{span.days}DT{time}".rstrip("T")
    return f"{sign}PT{time or '0S'}"


def _invalid(what: str) -> UnusableOutput:
    return UnusableOutput("invalid_output", f"the output holds {what}, which JSON cannot carry")


def _too_large(how: str) -> UnusableOutput:
    return UnusableOutput("result_too_large", f"the output {how}")


_SCALARS = frozenset({type(None), bool, int, float, str})
