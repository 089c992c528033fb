"""Users' data: JSON that passes through exactly, within stated limits."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

# None, bool, int, float, str, a list, a dict with text keys or a LargeList. Never mutated.
Json: TypeAlias = Any

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 200
LARGE_BYTES = 8 * 2**20
# Reading an integer takes time in the square of its length, so there has to be some bound.
MAX_DIGITS = 100_000

sys.set_int_max_str_digits(MAX_DIGITS)


class InvalidData(Exception):
    """Text that is not JSON, or a value that JSON cannot hold."""


class TooLarge(InvalidData):
    """A value past the limits, or a large list where only a small one will do."""


@dataclass(frozen=True, slots=True)
class LargeList:
    """Stands in for a list that is stored in pages."""

    id: str
    length: int


def parse(text: str | bytes) -> Json:
    """Reads JSON from outside, holding it to the limits."""
    _check_size(text)
    try:
        value = _DECODER.decode(text if isinstance(text, str) else text.decode("utf-8-sig"))
    except RecursionError:
        raise TooLarge(_TOO_DEEP) from None
    except ValueError as error:
        if "integer string conversion" in str(error):
            raise TooLarge(f"an integer has more than {MAX_DIGITS:,} digits") from None
        raise InvalidData(f"not valid JSON: {error}") from None
    _check_depth(value, text)
    return value


def dump(value: Json) -> str:
    """Writes JSON that any UTF-8 channel can carry. A large list is refused."""
    return printable(_ENCODER.encode(value))


def load(text: str, object_hook: Callable[[dict[str, Json]], Json] | None = None) -> Json:
    """Reads JSON that Surefoot wrote itself, which needs no checks."""
    return json.loads(text, object_hook=object_hook)


def encoder(default: Callable[[Any], Json]) -> Callable[[Json], str]:
    """A `dump` that writes whatever `default` makes of an object that is not JSON."""
    encode = json.JSONEncoder(
        ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=default
    ).encode
    return lambda value: printable(encode(value))


def dump_checked(value: Json) -> str:
    """As `dump`, holding the value to the limits."""
    text = _write_within_depth(dump, value)
    _check_size(text)
    return text


def check(value: Json) -> int:
    """Holds a value to the limits and returns its size. A large list in it counts for nothing."""
    return _check_size(_write_within_depth(sketch, value))


def sketch(value: Json) -> str:
    """Writes JSON for people to glance at, with null for a large list."""
    return printable(_MEASURER.encode(value))


def printable(text: str) -> str:
    """Spells out lone surrogates, which UTF-8 cannot hold, the way JSON does."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def large_lists(value: Json) -> Iterator[LargeList]:
    if isinstance(value, LargeList):
        yield value
    elif isinstance(value, list | dict):
        for child in value.values() if isinstance(value, dict) else value:
            yield from large_lists(child)


def type_name(value: Json) -> str:
    """The value's type, as JSON Schema names it."""
    return _TYPE_NAMES[type(value)]


def _write_within_depth(write: Callable[[Json], str], value: Json) -> str:
    try:
        text = write(value)
    except RecursionError:
        raise TooLarge(_TOO_DEEP) from None
    _check_depth(value, text)
    return text


def _check_size(text: str | bytes) -> int:
    size = (
        len(text)
        if isinstance(text, bytes) or text.isascii()
        else len(text.encode(errors="replace"))
    )
    if size > MAX_BYTES:
        raise TooLarge(f"the value is {size / 2**20:.1f} MiB, and the limit is 32 MiB")
    return size


def _check_depth(value: Json, text: str | bytes) -> None:
    if len(text) <= 2 * MAX_DEPTH:
        return
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(MAX_DEPTH):
        if not level:
            return
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, list | dict)
        ]
    if level:
        raise TooLarge(_TOO_DEEP)


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


def _refuse_large(value: LargeList) -> NoReturn:
    raise TooLarge(
        f"a list of {value.length:,} items is above 8 MiB, so it can only feed a loop, "
        "give its length or be the run's output"
    )


_TOO_DEEP = f"the value is nested more than {MAX_DEPTH} levels deep"
_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    LargeList: "array",
    dict: "object",
}
_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_ENCODER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_refuse_large
)
_MEASURER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=lambda _: None
)
