"""The lines in which two versions of a flow differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from surefoot import values
from surefoot.records import Json

_CONTEXT = 3
# Matching takes the square of this.
_MOST_LINES = 2000


@dataclass(frozen=True)
class Changes:
    # Each line with its mark: `-`, `+` or a space.
    hunks: list[list[tuple[str, str]]]
    is_cut: bool


def between(old: Json, new: Json) -> Changes:
    before, after = list(_lines(old)), list(_lines(new))
    start = max(_alike(before, after) - _CONTEXT, 0)
    before, after = before[start:], after[start:]
    if end := max(_alike(before[::-1], after[::-1]) - _CONTEXT, 0):
        before, after = before[:-end], after[:-end]
    matcher = SequenceMatcher(None, before[:_MOST_LINES], after[:_MOST_LINES])
    hunks = []
    for group in matcher.get_grouped_opcodes(_CONTEXT):
        hunk: list[tuple[str, str]] = []
        for tag, old_from, old_to, new_from, new_to in group:
            hunk += ((" " if tag == "equal" else "-", it) for it in before[old_from:old_to])
            hunk += (("+", it) for it in after[new_from:new_to] if tag != "equal")
        hunks.append(hunk)
    return Changes(hunks, max(len(before), len(after)) > _MOST_LINES)


def _alike(one: list[str], other: list[str]) -> int:
    """How many lines they begin with in common."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))


def _lines(value: Json, lead: str = "") -> Iterator[str]:
    """Laid out like YAML, so that each line of a script is a line. `lead` begins the first."""
    indent = " " * len(lead)
    if isinstance(value, dict) and value:
        for key, member in value.items():
            if _is_block(member):
                yield f"{lead}{key}:"
                yield from _lines(member, indent + "  ")
            else:
                yield from _lines(member, f"{lead}{key}: ")
            lead = indent
    elif isinstance(value, list) and value:
        for item in value:
            yield from _lines(item, lead + "- ")
            lead = indent
    elif isinstance(value, str) and "\n" in value:
        for line in value.split("\n"):
            yield f"{lead}| {line}"
            lead = indent
    else:
        yield lead + values.dump(value, "the flow")


def _is_block(value: Json) -> bool:
    return (
        "\n" in value if isinstance(value, str) else isinstance(value, dict | list) and bool(value)
    )
