"""Users' data to JSON text and back, exactly.

Python turns integers of more than 4,300 digits into text, or back, only through Decimal. Lifting
that limit would lift it for the whole of the caller's process.
"""

import json
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import TypeAlias

from surefoot.errors import InvalidRequest
from surefoot.records import Json, Problem

# Given a large list's id and length, makes the object that reads it.
OpenLarge: TypeAlias = Callable[[str, int], object]

MAX_DIGITS = 100_000

_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def dump(value: Json, what: str) -> str:
    """Writes JSON that a proto string can carry. `what` names the value in a refusal."""
    try:
        text = _encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        message = f"{what} cannot be sent as JSON: {cause}"
        raise InvalidRequest(Problem(code="invalid_input", message=message)) from None
    # A lone surrogate has no UTF-8, and this spells it the way JSON does.
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def load(text: str, large_ids: Collection[str], open_large: OpenLarge) -> Json:
    """Reads JSON from the server. Only `large_ids` are references: a look-alike is users' data."""
    if not large_ids:
        return _DECODER.decode(text)

    def resolve(members: dict[str, Json]) -> Json:
        reference = members.get("$large")
        if isinstance(reference, str) and reference in large_ids:
            return open_large(reference, members["length"])
        return members

    return json.loads(text, parse_int=_read_integer, object_hook=resolve)


def _encode(value: Json) -> str:
    try:
        return _ENCODER.encode(value)
    except ValueError as error:
        if "integer string conversion" not in str(error):
            raise
    if isinstance(value, int):
        if abs(value) >= 10**MAX_DIGITS:
            raise ValueError(f"an integer has more than {MAX_DIGITS:,} digits")
        return str(Decimal(value))
    if isinstance(value, dict):
        members = (f"{_encode(str(key))}:{_encode(member)}" for key, member in value.items())
        return "{" + ",".join(members) + "}"
    return "[" + ",".join(map(_encode, value)) + "]"


def _read_integer(digits: str) -> int:
    return int(digits) if len(digits) < 640 else int(Decimal(digits))


_DECODER = json.JSONDecoder(parse_int=_read_integer)
