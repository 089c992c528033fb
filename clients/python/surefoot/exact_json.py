"""JSON in which a number keeps the digits that it came with.

A number is read as an `int`, as a `float` where any writer would give that float the same text, and
otherwise as a `Number`: a float that carries its text, such as 10.50 or 1e-05. `text_of` and
`decimal_of` give the digits of any of them. A `Decimal` is written as a JSON number.

Script workers load this file by its path, in environments that hold nothing of Surefoot.
It must import only the standard library, and little of that.
"""

from __future__ import annotations

import json
import marshal
import os
from math import isfinite

TYPE_CHECKING = False  # Importing `typing` or `decimal` would slow every worker's start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from decimal import Decimal
    from typing import Any, NoReturn

# Reading an integer takes time in the square of its length, so there has to be some bound.
MAX_DIGITS = 100_000


class TooManyDigits(ValueError):
    def __str__(self) -> str:
        return f"a number has more than {MAX_DIGITS:,} digits"


class Number(float):
    """A float that `str` and this module write as `text`. Arithmetic gives plain floats.

    Make one with `number`, which checks the text.
    """

    __slots__ = ("text",)
    text: str

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[Any, ...]:
        return read_float, (self.text,)


def number(text: str) -> int | float:
    """The number that JSON writes as `text`. Raises ValueError for any other text."""
    value = loads(text)
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        raise ValueError("the text is not a number")
    return value


def text_of(value: int | float | Decimal) -> str:
    """A number as JSON writes it. Raises ValueError for one that `loads` would refuse."""
    if isinstance(value, Number):
        return value.text
    if isinstance(value, float):
        if not isfinite(value):
            raise ValueError(f"{value} is not a finite number")
        return float.__repr__(value)
    if isinstance(value, int):
        if value.bit_length() <= _SHORT_BITS:
            return int.__repr__(value)
        if value.bit_length() > 4 * MAX_DIGITS:  # Converting it would take long.
            raise TooManyDigits
        value = decimal_of(value)
    if not value.is_finite():
        raise ValueError(f"{value} is not a finite number")
    if abs(value.adjusted()) >= MAX_DIGITS:
        raise TooManyDigits
    text = format(value, "f")
    if value.adjusted() >= 308 and "." in text:
        read_float(text)  # Only an integer can be larger than the largest float.
    return text


def decimal_of(value: int | float | Decimal) -> Decimal:
    """The number's digits as a Decimal: 0.1 is one tenth, and 10.50 has two places."""
    from decimal import Decimal

    return Decimal(text_of(value) if isinstance(value, float) else value)


def loads(text: str, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """Reads JSON. Raises ValueError for anything else, NaN included, or RecursionError."""
    try:
        return (Decoder(object_hook=object_hook) if object_hook else _DECODER).decode(text)
    except ValueError as error:
        if _PAST_PYTHONS_LIMIT not in str(error):
            raise
    return Decoder(object_hook=object_hook, parse_int=_read_integer).decode(text)


def dumps(value: object) -> str:
    """Writes compact JSON that UTF-8 can hold. Raises ValueError, TypeError or RecursionError."""
    return _ENCODER.encode(value)


def printable(text: str) -> str:
    """Spells out lone surrogates, which UTF-8 cannot hold, the way JSON does."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


class Decoder(json.JSONDecoder):
    """The standard decoder, with any of its other options, made to keep digits."""

    def __init__(self, **options: Any) -> None:
        super().__init__(parse_float=read_float, parse_constant=_refuse_constant, **options)


class Encoder:
    """A `dumps` with other options of `json.JSONEncoder`, such as `indent`.

    `default` turns an object that is neither JSON nor a Decimal into one that is.
    """

    def __init__(self, default: Callable[[Any], Any] | None = None, **options: Any) -> None:
        default = default or json.JSONEncoder().default
        options = {"ensure_ascii": False, "separators": (",", ":")} | options
        self._write = _writer(_marked, default, options)
        self._write_long_integers = _writer(_marked_throughout, default, options)

    def encode(self, value: object) -> str:
        try:
            text = self._write(value)
        except ValueError as error:
            if _PAST_PYTHONS_LIMIT not in str(error):
                raise
            text = self._write_long_integers(value)
        if _MARK in text:
            text = text.replace(f'"{_MARK}', "").replace(f'{_MARK}"', "")
        return printable(text)


def _writer(
    marked: Callable[[object], object], default: Callable[[Any], Any], options: dict[str, Any]
) -> Callable[[object], str]:
    def convert(value: object) -> object:
        import decimal

        return _mark(value) if isinstance(value, decimal.Decimal) else marked(default(value))

    write = json.JSONEncoder(allow_nan=False, check_circular=False, default=convert, **options)
    return lambda value: write.encode(marked(value))


# The standard encoder, which is fast, cannot be told how to write a number. So it is given a string
# with the digits between two marks, which go afterwards along with the quotes. Data cannot hold the
# mark, which is random and never leaves this module.
_MARK = f"~{os.urandom(12).hex()}"


def _mark(value: int | float | Decimal) -> str:
    return f"{_MARK}{text_of(value)}{_MARK}"


def _marked(value: Any, is_member: bool = False) -> object:
    try:
        marshal.dumps(value)  # The quickest search for a Number: it refuses all subclasses.
    except ValueError:
        if isinstance(value, dict) and not is_member:  # Often a record, whose bulk is plain data.
            return {key: _marked(item, is_member=True) for key, item in value.items()}
        return _marked_throughout(value)
    return value


def _marked_throughout(value: object) -> object:
    if isinstance(value, dict):
        return {
            key: item if type(item) in _AS_IT_IS else _marked_throughout(item)
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [item if type(item) in _AS_IT_IS else _marked_throughout(item) for item in value]
    if isinstance(value, Number) or (isinstance(value, int) and value.bit_length() > _SHORT_BITS):
        return _mark(value)
    return value


def read_float(text: str) -> float:
    """For a JSON reader's hook, which is given a number with a fraction or an exponent."""
    value = float(text)
    if "e" not in text and "E" not in text:
        # A float tells apart all decimals of up to 15 digits, so most are spared the slow `repr`.
        is_short = len(text) < 17 and (text[-1] != "0" or text[-2] == ".") and abs(value) >= 1e-4
        if is_short or repr(value) == text:
            return value
    if not isfinite(value):
        _refuse_constant(text)
    if not value and abs(float(text.lower().partition("e")[2] or 0)) >= MAX_DIGITS:
        raise TooManyDigits
    exact = Number(value)
    exact.text = text
    return exact


def _read_integer(text: str) -> int:
    from decimal import Decimal

    if len(text.lstrip("-")) > MAX_DIGITS:
        raise TooManyDigits
    return int(Decimal(text))


def _refuse_constant(text: str) -> NoReturn:
    raise ValueError(f"{text[:40]} is not a finite number")


# By default Python turns integers of more than 4,300 digits into text, or back, only through
# Decimal. Lifting that limit would lift it for the whole of the caller's process.
_PAST_PYTHONS_LIMIT = "integer string conversion"
_SHORT_BITS = 2000  # Under the 640 digits that every such limit allows.
_AS_IT_IS = frozenset({type(None), bool, float, str})
_DECODER = Decoder()
_ENCODER = Encoder()
