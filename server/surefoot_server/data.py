"""Users' data: JSON that passes through exactly, within stated limits."""

import sys
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, NoReturn, TypeAlias

import msgspec

from surefoot import exact_json
from surefoot.exact_json import MAX_DIGITS as MAX_DIGITS
from surefoot.exact_json import printable as printable

# None, bool, int, a finite float, str, a list, a dict with text keys or a LargeList. Never mutated.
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


class Reference:
    """Stands in for data that is stored apart. msgspec would write a dataclass as an object."""

    __slots__ = ("id", "length")

    def __init__(self, id: str, length: int) -> None:
        self.id = id
        self.length = length

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and (self.id, self.length) == (other.id, other.length)

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r}, {self.length})"


class LargeList(Reference):
    """A list of `length` items that is stored in pages."""

    __slots__ = ()


def parse(text: str | bytes) -> Json:
    """Reads JSON from outside, holding it to the limits."""
    _check_size(text)
    try:
        text = text if isinstance(text, str) else text.decode("utf-8-sig")
        value = load(text)
    except RecursionError:
        raise TooLarge(_TOO_DEEP) from None
    except exact_json.TooManyDigits as error:
        raise TooLarge(str(error)) from None
    except ValueError as error:
        raise InvalidData(f"not valid JSON: {error}") from None
    _check_depth(text)
    return value


def load(text: str, object_hook: Callable[[dict[str, Json]], Json] | None = None) -> Json:
    """Reads JSON that Surefoot wrote itself, which needs no checks."""
    if object_hook is None:
        try:
            return _decode(text)
        except (msgspec.DecodeError, UnicodeEncodeError):
            pass  # It also refuses lone surrogates and very long integers, which JSON allows.
    return exact_json.loads(text, object_hook)


def encoder(default: Callable[[Any], Json]) -> Callable[[Json], str]:
    """A `dump` that writes whatever `default` makes of an object that is not JSON."""

    def convert(value: object) -> Json:
        return msgspec.Raw(value.text) if isinstance(value, exact_json.Number) else default(value)

    quickly = msgspec.json.Encoder(enc_hook=convert).encode
    with_surrogates = exact_json.Encoder(default).encode

    def encode(value: Json) -> str:
        try:
            return quickly(value).decode()
        except UnicodeEncodeError:
            return with_surrogates(value)

    return encode


def dump_checked(value: Json) -> str:
    """As `dump`, holding the value to the limits."""
    text = _write_within_depth(dump, value)
    _check_size(text)
    return text


def check(value: Json) -> int:
    """Holds a value to the limits and returns its size. A large list in it counts for nothing."""
    return _check_size(_write_within_depth(sketch, value))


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
    _check_depth(text)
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


def _check_depth(text: str) -> None:
    """Adds up the brackets of valid JSON, which is several times quicker than walking its value."""
    if len(text) <= 2 * MAX_DEPTH or text.count("[") + text.count("{") <= MAX_DEPTH:
        return
    unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    quoted = unescaped.translate(_UP_AND_DOWN, _NOT_STRUCTURE).replace(b'""', b"")
    outside_strings = b"".join(quoted.split(b'"')[::2])
    if max(accumulate(memoryview(outside_strings).cast("b")), default=0) > MAX_DEPTH:
        raise TooLarge(_TOO_DEEP)


def _refuse_large(value: LargeList) -> NoReturn:
    raise TooLarge(
        f"a list of {value.length:,} items is above 8 MiB, so it can only feed a loop, "
        "give its length or be the run's output"
    )


_TOO_DEEP = f"the value is nested more than {MAX_DEPTH} levels deep"
_UP_AND_DOWN = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # As signed bytes, 1 and -1.
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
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
_decode = msgspec.json.Decoder(float_hook=exact_json.read_float).decode

# Writes JSON that any UTF-8 channel can carry. A large list is refused.
dump = encoder(_refuse_large)
# Writes JSON for people to glance at, with null for a large list.
sketch = encoder(lambda _: None)
