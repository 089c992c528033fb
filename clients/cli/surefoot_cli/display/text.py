"""Plain output. What comes from a flow or its data never reaches the terminal as a control."""

import os
import re
import sys
from collections.abc import Sequence

# Control characters, line separators, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def line(text: str, limit: int | None = None) -> str:
    """The text on one line, with controls spelled out the way JSON does."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNSAFE.sub(lambda found: " " if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text)


def lines(text: str) -> list[str]:
    return [line(part.removesuffix("\r")) for part in text.removesuffix("\n").split("\n")]


def notice(text: str) -> None:
    """Tells the user something that is not the command's result."""
    print(line(text), file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = [header, *([line(cell, 200) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def discard_output() -> None:
    """For when the reader of standard output has gone, so that writing no longer fails."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())
    os.close(nowhere)
