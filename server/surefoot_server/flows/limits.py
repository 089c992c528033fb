"""How large a flow may be, and how long it may wait."""

import re
from typing import TYPE_CHECKING

from surefoot_server.flows.durations import DAY, HOUR, format_duration
from surefoot_server.problems import Problem

if TYPE_CHECKING:  # It is slow to load, and `surefoot start` does without it.
    from surefoot_server.flows.model import Place

MAX_STEPS = 5000
MAX_LEVELS = 64
MAX_AT_ONCE = 20
MAX_RETRY_DELAY = HOUR
MAX_WAIT = 30 * DAY
MAX_INNER_WAIT = 60
MAX_LABELS = 32
MAX_LABEL_LENGTH = 512
# Of flows, webhooks, events and labels.
NAME_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
MAX_NAME_LENGTH = 128
NAME_WORDS = "up to 128 of A-Z, a-z, 0-9, `_`, `-` and `.`, not starting with `-` or `.`"


def is_name(text: str) -> bool:
    return len(text) <= MAX_NAME_LENGTH and re.fullmatch(NAME_PATTERN, text) is not None


def check_label_name(name: str) -> str | None:
    return None if is_name(name) else f"a label's name must be {NAME_WORDS}"


def check_wait(seconds: float, place: "Place") -> Problem | None:
    """What is wrong with waiting this long in this place, if anything is."""
    if seconds > MAX_WAIT:
        return Problem(
            "wait_too_long",
            f"`wait_after` would wait {format_duration(seconds)}, and the limit is 30 days",
            "Wait for less, or start the rest of the work from a schedule.",
        )
    if seconds > MAX_INNER_WAIT and place != "top":
        inside = "a loop" if place == "loop" else "a parallel branch"
        return Problem(
            f"long_wait_in_{place}",
            f"`wait_after` would wait {format_duration(seconds)} inside {inside}, "
            "where the limit is 60 s",
            f"Wait for less, or move the wait out of the {place}.",
        )
    return None
