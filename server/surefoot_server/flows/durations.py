"""Lengths of time and points in time, as people write them."""

import math
import re
from datetime import UTC, datetime

from surefoot_server.data import Json
from surefoot_server.flows.messages import shown

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_UNITS = {
    name: milliseconds
    for names, milliseconds in {
        "ms msec msecs millisecond milliseconds": 1,
        "s sec secs second seconds": 1000,
        "m min mins minute minutes": 1000 * MINUTE,
        "h hr hrs hour hours": 1000 * HOUR,
        "d day days": 1000 * DAY,
        "w week weeks": 7000 * DAY,
    }.items()
    for name in names.split()
}
_NUMBER = r"(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)"
_TERM = re.compile(rf"({_NUMBER})\s*+([a-z]++)\s*+")


def parse_duration(value: Json) -> float:
    """The seconds in a number, or in text such as `500ms`, `10 min` or `1h30m`."""
    seconds = None
    if isinstance(value, str):
        seconds = _from_text(value.strip().lower())
    elif isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
        seconds = float(value)
    if seconds is None or not math.isfinite(seconds):
        raise ValueError(
            f"{shown(value)} is not a duration: write a number of seconds, "
            "or text such as 500ms, 30s, 10m, 1h30m or 2d"
        )
    if seconds < 0:
        raise ValueError(f"{shown(value)} is negative, and a duration cannot be")
    return seconds


def _from_text(text: str) -> float | None:
    if re.fullmatch(f"-?{_NUMBER}", text):
        return float(text)
    if not re.fullmatch(f"(?:{_TERM.pattern})+", text):
        return None
    terms = _TERM.findall(text)
    if any(unit not in _UNITS for _, unit in terms):
        return None
    return round(sum(float(number) * _UNITS[unit] for number, unit in terms) / 1000, 9)


def format_duration(seconds: float) -> str:
    """Such as `500 ms`, `2 s` or `1 h 30 min`."""
    if 0 < seconds < 1:
        return f"{seconds * 1000:g} ms"
    parts = []
    rest = round(seconds, 3)
    for unit, size in (("d", DAY), ("h", HOUR), ("min", MINUTE)):
        count, rest = divmod(rest, size)
        if count:
            parts.append(f"{count:.0f} {unit}")
    if rest or not parts:
        parts.append(f"{round(rest, 3):g} s")
    return " ".join(parts)


def parse_time(value: Json) -> float:
    """The Unix time of ISO 8601 text, which is in UTC unless it names a zone."""
    try:
        time = datetime.fromisoformat(value.strip().upper() if isinstance(value, str) else "")
    except ValueError:
        raise ValueError(
            f"{shown(value)} is not a time: write it in ISO 8601, such as 2030-01-31T09:00:00Z"
        ) from None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def format_time(time: float | None) -> str | None:
    """As JavaScript's `toISOString` writes it."""
    if time is None:
        return None
    text = datetime.fromtimestamp(round(time, 3), UTC).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")
