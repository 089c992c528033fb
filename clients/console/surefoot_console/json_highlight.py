"""Lays JSON text out for reading without parsing it, so numbers and key order stay as they are."""

import re
from dataclasses import dataclass

MOST_CHARACTERS = 20_000
MOST_LINES = 400

# A string may be cut short, and so lack its closing quote.
_TOKEN = re.compile(r'("(?:[^"\\]|\\.?)*+"?)(\s*:)?|(\{\s*\}|\[\s*\]|[][{},])|([^][{},"\s]+)')
# Controls that JSON leaves alone, and the marks that reorder text.
_INVISIBLE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Layout:
    # Each is `key`, `string`, `literal` or `mark`, and its text.
    pieces: list[tuple[str, str]]
    is_cut: bool


def highlight(text: str) -> Layout:
    pieces: list[tuple[str, str]] = []
    depth = lines = 0
    for token in _TOKEN.finditer(text, 0, MOST_CHARACTERS):
        string, colon, mark, literal = token.groups()
        if lines == MOST_LINES:
            return Layout(pieces, is_cut=True)
        if string:
            spelt = _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", string)
            pieces += [("key", spelt), ("mark", ": ")] if colon else [("string", spelt)]
        elif literal or len(mark) > 1:
            pieces.append(("literal", literal) if literal else ("mark", mark))
        else:
            depth += (mark in "[{") - (mark in "]}")
            lines += 1
            new_line = "\n" + "  " * depth
            pieces.append(("mark", new_line + mark if mark in "]}" else mark + new_line))
    return Layout(pieces, is_cut=len(text) > MOST_CHARACTERS)
