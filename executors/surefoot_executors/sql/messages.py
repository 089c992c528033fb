"""Parameters' values in errors and warnings.

The orchestrator masks a secret only where it finds it whole and unchanged. So a value is shown in
that form or not at all: one that a database cut short or escaped gives way to its `:name`.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from surefoot_executors.kit import to_json
from surefoot_executors.sql.parameters import Values

MAX_SHOWN_CHARS = 200
# A shorter match with the start of a value could be the message's own words.
MIN_FRAGMENT_CHARS = 16


class _Form(NamedTuple):
    text: str
    may_be_shown: bool
    name: str


def describe(values: Values) -> str:
    return ", ".join(f"{name} = {_shown(value)}" for name, value in values.items())


def hide_fragments(message: str, values: Values) -> str:
    by_start = defaultdict(list)
    for name, value in values.items():
        for form in _forms(name, value):
            if len(form.text) >= MIN_FRAGMENT_CHARS:
                by_start[form.text[:MIN_FRAGMENT_CHARS]].append(form)
            elif form.text and not form.may_be_shown:
                message = message.replace(form.text, f":{name}")
    pieces, position = [], 0
    while position < len(message):
        length, piece = 1, message[position]
        if forms := by_start.get(message[position : position + MIN_FRAGMENT_CHARS]):
            length, whole, name = max(_match(message, position, form) for form in forms)
            piece = message[position : position + length] if whole else f":{name}"
        pieces.append(piece)
        position += length
    return "".join(pieces)


def _shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return "[…]" if isinstance(value, list) else "{…}"
    text = f'"{value}"' if isinstance(value, str) else to_json(value)
    return text if len(text) <= MAX_SHOWN_CHARS else "…"


def _forms(name: str, value: Any) -> Iterator[_Form]:
    """The ways in which a database may quote a value, or a part of a list or an object."""
    if isinstance(value, str):
        yield _Form(value, len(value) <= MAX_SHOWN_CHARS, name)
        escaped = {to_json(value)[1:-1], value.replace("'", "''"), value.replace("'", r"\'")}
        yield from (_Form(text, False, name) for text in escaped - {value})
    elif isinstance(value, list | dict):
        yield _Form(to_json(value), False, name)
        for item in value.values() if isinstance(value, dict) else value:
            yield from _forms(name, item)


def _match(message: str, start: int, form: _Form) -> tuple[int, bool, str]:
    """How much of the form the message quotes here, whether that may be shown, and its name."""
    if message.startswith(form.text, start):
        return len(form.text), form.may_be_shown, form.name
    length = 0
    for quoted, given in zip(message[start:], form.text, strict=False):
        if quoted not in (given, "?"):  # MySQL's messages have `?` for characters beyond U+FFFF.
            break
        length += 1
    return length, False, form.name
