"""JSON text to data. Lines are worked out only if someone asks, so that large files read fast."""

import json
import re
from collections.abc import Callable
from functools import cache

from surefoot_server.data import Json
from surefoot_server.flows.text import (
    MAX_NESTING,
    Location,
    Unreadable,
    duplicate_key,
    finite,
    too_deep,
    too_many_digits,
)

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{},\n]|[^\s\[\]{},:"]++')


class _Suspect(Exception):
    """The decoder met a fault, but cannot say on which line."""


def read_json(text: str) -> tuple[Json, Callable[[Location], int | None]]:
    """The data and its lines. Raises JSONDecodeError if the text is not JSON at all."""
    try:
        data = json.loads(
            text, object_pairs_hook=_object, parse_float=finite, parse_constant=finite
        )
    except (_Suspect, Unreadable):
        _index(text)  # Meets the same fault, and raises it with its line.
        raise
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise too_many_digits() from None

    index = cache(lambda: _index(text))

    def line(location: Location) -> int | None:
        lines = index()
        while location not in lines:
            location = location[:-1]
        return lines[location]

    return data, line


def _object(pairs: list[tuple[str, Json]]) -> Json:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise _Suspect
    return found


def _index(text: str) -> dict[Location, int]:
    """The line of every key and list item."""
    lines: dict[Location, int] = {}
    path: list[str | int] = []
    line, key_is_next = 1, False
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in "]}":
            path.pop()
            key_is_next = False
        elif token == ",":
            if isinstance(path[-1], int):
                path[-1] += 1
            else:
                key_is_next = True
        elif key_is_next:
            path[-1] = key = json.loads(token)
            if tuple(path) in lines:
                raise duplicate_key(key, line, lines[tuple(path)])
            lines[tuple(path)] = line
            key_is_next = False
        else:
            lines.setdefault(tuple(path), line)
            if token in "[{":
                key_is_next = token == "{"
                path.append("" if key_is_next else 0)
                if len(path) > MAX_NESTING:
                    raise too_deep(line)
            elif token[0] not in '"tfn' and not token.lstrip("-").isdigit():
                finite(token, line)
    return lines
