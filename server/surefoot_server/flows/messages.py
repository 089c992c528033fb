"""Formats values, names and suggestions for error messages."""

import difflib
from collections.abc import Iterable

from surefoot_server.data import Json, dump, printable, type_name


def shown(value: Json) -> str:
    """A value, short enough for a message."""
    match type_name(value):
        case "object":
            return "an object" if value else "an empty object"
        case "array":
            return "a list" if value else "an empty list"
    return shortened(dump(value), 60)


def shortened(text: str, limit: int = 100) -> str:
    """The start of the text, on one line."""
    line = printable(" ".join(text[: 10 * limit].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def listed(names: Iterable[str], joint: str = "or") -> str:
    """Such as "`a`, `b` or `c`"."""
    *others, last = (f"`{shortened(name)}`" for name in names)
    return f"{', '.join(others)} {joint} {last}" if others else last


def suggestion(name: str, known: Iterable[str]) -> str | None:
    """A hint that names the nearest of the known names, if one is near."""
    by_lower_case = {each.lower(): each for each in known}
    nearest = difflib.get_close_matches(name[:100].lower(), by_lower_case, n=1, cutoff=0.65)
    return f"Did you mean {listed([by_lower_case[nearest[0]]])}?" if nearest else None
