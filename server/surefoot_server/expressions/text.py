"""Writes expressions' values into longer text."""

import html
import re
import urllib.parse
from decimal import Decimal

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.expressions.errors import failed, large_list_misused
from surefoot_server.expressions.values import Expression, Text

_IN_AUTHORITY = re.compile(r"\s*[A-Za-z]+://([^/\\?#]*)")
_AUTHORITY_GOES_ON = re.compile(r"[^/\\?#]*")
_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?")
_USE_BASE_URL = "To follow a relative link, give it alone as `url`, and the server as `base_url`"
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
            pieces.append(_url_piece(text, part, "".join(pieces), index, _as_text(part, value)))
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


def _url_piece(text: Text, expression: Expression, before: str, index: int, piece: str) -> str:
    """Keeps a value to the part of the URL in which it stands."""
    follows_value = isinstance(text.parts[index - 1], Expression)
    if authority := _IN_AUTHORITY.fullmatch(before):
        later = "".join(part for part in text.parts[index + 1 :] if isinstance(part, str))
        rest = _AUTHORITY_GOES_ON.findall(later)[0]
        if piece and "@" not in rest:  # Otherwise it is in the user or the password.
            host = authority[1].rpartition("@")[2]
            return _host_piece(expression, host, piece, rest, follows_value)
    elif index == 1 and follows_value and piece.startswith(("/", "?")) and before[-1:] not in "/=":
        raise failed(expression.source, f"cannot add to the URL's path or query. {_USE_BASE_URL}")
    return _percent_encode(expression, piece)


def _host_piece(expression: Expression, host: str, piece: str, rest: str, follows: bool) -> str:
    """`host` is what stands before the piece, and `rest` what is written after it."""
    begins_label = host[-1:] in ("", ".", "-", ":") and not follows
    # As in `node${{ n }}`. After `example.com`, any letter would make it another's host.
    numbers_a_name = not follows and "." not in host + piece
    is_inner = not follows and "." in rest
    if host and not (begins_label or numbers_a_name or is_inner):
        raise failed(expression.source, f"would change the URL's host. {_USE_BASE_URL}")
    if not _HOST_AND_PORT.fullmatch(piece) or (host and ":" in piece):
        raise failed(
            expression.source,
            "stands in the URL's host, and is no host or port. A value that holds a scheme "
            "or a path must begin the URL, as in `${{ vars.API }}/orders`",
        )
    return piece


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
