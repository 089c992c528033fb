"""Users' data: JSON that passes through exactly, within stated limits."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

from surefoot import exact_json
from surefoot.exact_json import MAX_DIGITS as MAX_DIGITS
from surefoot.exact_json import printable as printable

# None, bool, int, float, str, a list, a dict with text keys or a LargeList. Never mutated.
# A float may be an `exact_json.Number`, so ask with `isinstance` and write with `dump`.
Json: TypeAlias = Any

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 200
LARGE_BYTES = 8 * 2**20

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
        value = exact_json.loads(text if isinstance(text, str) else text.decode("utf-8-sig"))
    except RecursionError:
        raise TooLarge(_TOO_DEEP) from None
    except exact_json.TooManyDigits as error:
        raise TooLarge(str(error)) from None
    except ValueError as error:
        raise InvalidData(f"not valid JSON: {error}") from None
    _check_depth(value, text)
    return value


def dump(value: Json) -> str:
    """Writes JSON that any UTF-8 channel can carry. A large list is refused."""
    return _ENCODER.encode(value)


def load(text: str, object_hook: Callable[[dict[str, Json]], Json] | None = None) -> Json:
    """Reads JSON that Surefoot wrote itself, which needs no checks."""
    return exact_json.loads(text, object_hook)


def encoder(default: Callable[[Any], Json]) -> Callable[[Json], str]:
    """A `dump` that writes whatever `default` makes of an object that is not JSON."""
    return exact_json.Encoder(default).encode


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
    return _MEASURER.encode(value)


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
    exact_json.Number: "number",
    str: "string",
    list: "array",
    LargeList: "array",
    dict: "object",
}
_ENCODER = exact_json.Encoder(_refuse_large)
_MEASURER = exact_json.Encoder(lambda _: None)
