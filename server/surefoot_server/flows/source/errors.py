"""What reading JSON and reading YAML have in common."""

from dataclasses import dataclass
from typing import TypeAlias

from surefoot import exact_json
from surefoot_server.data import MAX_DEPTH, MAX_DIGITS
from surefoot_server.flows.limits import MAX_LEVELS
from surefoot_server.flows.messages import shortened

# The keys and indexes that lead from the top of a document to one value.
Location: TypeAlias = tuple[str | int, ...]

# Room for the deepest value inside the deepest step.
MAX_NESTING = 2 * MAX_DEPTH


@dataclass
class Unreadable(Exception):
    message: str
    hint: str
    line: int | None = None


def number(text: str, line: int | None = None) -> int | float:
    """The number, with its digits. The text is spelled as in JSON, or means NaN or infinity."""
    try:
        return exact_json.number(text)
    except exact_json.TooManyDigits:
        raise Unreadable(
            f"a number has more than {MAX_DIGITS:,} digits",
            "Put it in quotes to make it text.",
            line,
        ) from None
    except ValueError:
        raise Unreadable(
            f"`{shortened(text)}` is not a number that JSON can hold",
            "Write a finite number or null, or put it in quotes to make it text.",
            line,
        ) from None


def duplicate_key(key: str, line: int, first_line: int) -> Unreadable:
    return Unreadable(
        f"the key `{shortened(key)}` is already given on line {first_line}",
        "Keep one of the two. If this begins a new item of a list, mark it as one.",
        line,
    )


def too_deep(line: int | None = None) -> Unreadable:
    return Unreadable(
        f"the file is nested too deeply: the limits are {MAX_LEVELS} levels of steps "
        f"and {MAX_DEPTH} levels in a value",
        "Flatten the data, or move inner steps to a subflow.",
        line,
    )
