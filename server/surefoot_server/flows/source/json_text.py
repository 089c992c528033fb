"""JSON text to data. Lines are worked out only if someone asks, so that large files read fast."""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from surefoot import exact_json
from surefoot_server.data import Json
from surefoot_server.flows.source.errors import Location, duplicate_key, number, too_deep

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{},\n]|[^\s\[\]{},:"]++')


class _Lines(NamedTuple):
    """Where a value starts, and the same for each value inside it."""

    line: int
    inside: dict[str | int, "_Lines"]


def read_json(text: str) -> tuple[Json, Callable[[Location], int | None]]:
    """The data and its lines. Raises JSONDecodeError if the text is not JSON at all."""
    try:
        data = exact_json.Decoder(object_pairs_hook=_object).decode(text)
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        _index(text)  # Meets the same fault, and raises it with its line.
        raise

    index = cache(lambda: _index(text))

    def line(location: Location) -> int | None:
        nearest = index()
        for key in location:
            if key not in nearest.inside:
                break
            nearest = nearest.inside[key]
        return nearest.line

    return data, line


def _object(pairs: list[tuple[str, Json]]) -> Json:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key is repeated")
    return found


def _index(text: str) -> _Lines:
    top = current = _Lines(1, {})
    # The lists and objects that are open, each with its opening bracket.
    around = [("[", top)]
    line, starts_member = 1, True
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
            continue
        if token in "]}":
            around.pop()
        elif starts_member:
            bracket, parent = around[-1]
            key = json.loads(token) if bracket == "{" else len(parent.inside)
            if key in parent.inside:
                raise duplicate_key(str(key), line, parent.inside[key].line)
            parent.inside[key] = current = _Lines(line, {})
        if token in "[{":
            around.append((token, current))
        elif token[0] in "-0123456789IN":
            number(token, line)
        starts_member = token in "[{,"
    return top.inside[0]
