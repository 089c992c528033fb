"""Cron expressions: what is wrong with one, and when it is due."""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from cronsim.cronsim import Field

from surefoot_server.flows.messages import listed, shortened, shown

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
# For each field: its unit, how many of those make a cycle, and what the cycle is.
_CYCLES = {
    Field.SECOND: ("seconds", 60, "a minute"),
    Field.MINUTE: ("minutes", 60, "an hour"),
    Field.HOUR: ("hours", 24, "a day"),
    Field.DAY: ("days", 31, "a month"),
    Field.MONTH: ("months", 12, "a year"),
    Field.DOW: ("days", 7, "a week"),
}
_FORMAT_HINT = "Give minute, hour, day of month, month and day of week, such as `0 9 * * MON-FRI`."
_STEP_HINT = (
    "Step in a larger unit, such as `0 */2 * * *` for two hours, or list the times in several "
    "schedules: every 90 minutes is `0 */3 * * *` and `30 1-22/3 * * *`."
)


def due_times(cron: str, timezone: str, after: float) -> Iterator[float]:
    """The due times later than `after`, in order.

    A fixed time of day comes once on a day when the clocks change. `cronsim` sees to that only
    for five fields, so it is given those, and the seconds are added here.
    """
    second_field, *fields = _fields(cron)
    seconds = sorted(it for it in Field.SECOND.parse(second_field) if isinstance(it, int))
    start = datetime.fromtimestamp(after // 60 * 60 - 1, ZoneInfo(timezone))
    for minute in CronSim(" ".join(fields), start):
        begins = minute.timestamp()
        for second in seconds:
            if begins + second > after:
                after = begins + second
                yield after


def due_minute_before(cron: str, timezone: str, time: float) -> float | None:
    """The start of the last minute that holds a due time and is over by `time`."""
    start = datetime.fromtimestamp(time // 60 * 60, ZoneInfo(timezone))
    minute = next(CronSim(" ".join(_fields(cron)[1:]), start, reverse=True), None)
    return minute.timestamp() if minute else None


def errors(cron: str) -> Iterator[tuple[str, str]]:
    """The message and hint of each reason to refuse the expression."""
    if cron.strip().startswith("@") and cron.strip().lower() not in _NAMED:
        yield f"{shown(cron)} is not a cron expression", f"The names are {listed(_NAMED, 'and')}."
        return
    try:
        # A fixed start, so that the verdict does not depend on the day of publishing.
        first = next(CronSim(_expanded(cron), datetime(2000, 1, 1, tzinfo=UTC)), None)
    except (CronSimError, ValueError) as error:
        yield f"{shown(cron)} is not a cron expression: {str(error).lower()}", _FORMAT_HINT
        return
    if first is None:
        yield f"the schedule {shown(cron)} is never due", _FORMAT_HINT
    for field, term, step in _steps(cron):
        unit, length, cycle = _CYCLES[field]
        if len(field.parse(term)) == 1 and step != length:
            message = f"`{shortened(term)}` is due once {cycle}, not every {step} {unit}"
            yield message, _STEP_HINT


def warnings(cron: str) -> Iterator[tuple[str, str]]:
    """The message and hint of each rule of cron that may surprise the author of a valid one."""
    for field, term, step in _steps(cron):
        unit, length, cycle = _CYCLES[field]
        # Months differ in length, so no step of days is even. A short one is close enough.
        is_uneven = 15 < step < length if field == Field.DAY else length % step
        if term.startswith("*") and is_uneven and field != Field.DOW:
            message = f"`{term}` starts again once {cycle}, so one gap is less than {step} {unit}"
            yield message, "`surefoot validate` shows the next times."
    fields = _fields(cron)
    if not fields[Field.DAY].startswith("*") and not fields[Field.DOW].startswith("*"):
        yield (
            f"{shown(cron)} is due on those days of the month, and also on those days of the week",
            "For the first Monday of a month, write `*` for the day of the month, and `MON#1`.",
        )


def _expanded(cron: str) -> str:
    return _NAMED.get(cron.strip().lower(), cron)


def _fields(cron: str) -> list[str]:
    """All six, with the seconds first."""
    fields = _expanded(cron).upper().split()
    return fields if len(fields) == 6 else ["0", *fields]


def _steps(cron: str) -> Iterator[tuple[Field, str, int]]:
    """Each term such as `*/5`, with its field and its step."""
    for field, text in zip(Field, _fields(cron), strict=True):
        for term in text.split(","):
            if "/" in term:
                yield field, term, int(term.partition("/")[2])
