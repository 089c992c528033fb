"""Turns values into the JSON, and the list of patches, from which runtime.js rebuilds them."""

from collections.abc import Iterable
from typing import NamedTuple

from surefoot.exact_json import Number
from surefoot_server.data import Json, LargeList, dump
from surefoot_server.expressions.protocol import Kept, Unreadable
from surefoot_server.expressions.values import UNSET

# Sizes count one for each character of a string or key, and this much for each value.
NODE = 32
SMALL = 256 * NODE

_LARGEST_EXACT = 2**53

_Keys = tuple[str | int, ...]


class Packed(NamedTuple):
    values: str
    patches: str
    # Whether there are numbers whose digits have to be kept.
    has_digits: bool


def measure(values: Iterable[Json], limit: int) -> tuple[int, bool]:
    """Their size, counted no further than just past the limit, and whether they need no patch."""
    pending = list(values)
    size, is_plain = NODE * len(pending), True
    for value in pending:
        kind = type(value)
        if kind is str:
            size += len(value)
        elif kind is dict or kind is list:
            size += NODE * len(value)
            if size > limit:
                break
            if kind is list:
                pending += value
                continue
            for key in value:
                size += len(key)
                if key.isdigit():
                    is_plain = False
            pending += value.values()
        elif not ((kind is int and -_LARGEST_EXACT <= value <= _LARGEST_EXACT) or _is_exact(value)):
            is_plain = False
            if kind is int:
                size += value.bit_length()
            elif kind is Number:
                size += len(value.text)
            elif not (value is UNSET or kind in (float, LargeList, Unreadable)):
                return limit + 1, False
    return size, is_plain


def pack(values: list[Json], is_plain: bool = False) -> Packed:
    if is_plain:
        return Packed(dump(values), "", False)
    stand_ins = _StandIns()
    text = dump(stand_ins.make(values, ()))
    return Packed(text, dump(stand_ins.patches) if stand_ins.patches else "", stand_ins.has_digits)


class _StandIns:
    """Turns values into what JSON.parse can read, and notes what runtime.js must then mend."""

    def __init__(self) -> None:
        self.patches: list[tuple[_Keys, str, Json]] = []
        self.has_digits = False

    def make(self, value: Json, at: _Keys) -> Json:
        if isinstance(value, list):
            return [
                item if _is_exact(item) else self.make(item, (*at, index))
                for index, item in enumerate(value)
            ]
        if isinstance(value, dict):
            members = {
                key: item if _is_exact(item) else self.make(item, (*at, key))
                for key, item in value.items()
            }
            if len(value) > 1 and any(map(str.isdigit, value)):
                self.patches.append((at, "ordered", list(value)))
            return members
        if isinstance(value, float):
            self.has_digits = True
            return value
        if isinstance(value, int):
            self.patches.append((at, "bigint", None))
            return str(value)
        if value is UNSET:
            self.patches.append((at, "undefined", None))
        elif isinstance(value, LargeList):
            self.patches.append((at, "large", value.length))
        elif isinstance(value, Unreadable):
            self.patches.append((at, "unreadable", value.number))
        elif isinstance(value, Kept):
            self.patches.append((at, "kept", value.number))
        else:
            raise TypeError(f"a {type(value).__name__} is not JSON")
        return None


def _is_exact(value: Json) -> bool:
    """Whether JavaScript, left to itself, would write the value back as it is."""
    if isinstance(value, int):
        return -_LARGEST_EXACT <= value <= _LARGEST_EXACT
    if isinstance(value, float):
        return not (isinstance(value, Number) or value.is_integer() or abs(value) < 1e-4)
    return value is None or isinstance(value, str)
