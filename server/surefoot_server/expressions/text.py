"""Writes expressions' values into longer text."""

import html
import re
import urllib.parse
from decimal import Decimal

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.expressions.errors import failed, large_list_misused
from surefoot_server.expressions.values import Expression, Text

_BEFORE_QUERY = re.compile(r"[^?#]*")
_DOT_SEGMENT = re.compile(r"(?<![^/\\])(?:\.|%2[eE]){1,2}(?=[/\\]|\s*\Z)")


def write(text: Text, values: list[Json]) -> str:
    """`values` has one value for each of the text's parts."""
    pieces = []
    for index, (part, value) in enumerate(zip(text.parts, values, strict=True)):
        if isinstance(part, str):
            pieces.append(part)
        elif text.escape == "html":
            pieces.append(html.escape(_as_text(part, value)))
        elif text.escape == "url" and index > 0:
            pieces.append(_percent_encode(part, _as_text(part, value)))
        else:
            pieces.append(_as_text(part, value))
    if text.escape == "url":
        _refuse_dot_segments(text, pieces)
    return "".join(pieces)


def _as_text(expression: Expression, value: Json) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return _number(value)
    try:
        return data.dump(value)
    except data.TooLarge:
        raise large_list_misused(expression.source) from None


def _number(number: float) -> str:
    """As JavaScript writes it: 2 and 0.00001, where Python has 2.0 and 1e-05."""
    if number == 0:
        return "0"
    if 1e-6 <= abs(number) < 1e21:
        return format(Decimal(repr(number)), "f").removesuffix(".0")
    return repr(number).replace("e-0", "e-")


def _percent_encode(expression: Expression, piece: str) -> str:
    try:
        return urllib.parse.quote(piece, safe="")
    except UnicodeEncodeError:
        raise failed(expression.source, "gave a lone surrogate, which a URL cannot hold") from None


def _refuse_dot_segments(text: Text, pieces: list[str]) -> None:
    """No encoding keeps `.` and `..` from leading to another path."""
    path = _BEFORE_QUERY.findall("".join(pieces))[0]
    segments = [match.span() for match in _DOT_SEGMENT.finditer(path)]
    end = len(pieces[0])
    for part, piece in zip(text.parts[1:], pieces[1:], strict=True):
        start, end = end, end + len(piece)
        if isinstance(part, Expression) and any(a <= start and end <= b for a, b in segments):
            raise failed(part.source, "would make a `.` or `..` segment in the URL's path")
