"""When a schedule is next due, and which of the times that have passed is made up."""

from itertools import takewhile

from surefoot_server.flows import cron
from surefoot_server.flows.durations import DAY
from surefoot_server.flows.model import Schedule


def next_due(schedule: Schedule, after: float) -> float | None:
    return next(cron.due_times(schedule.cron, schedule.timezone, after), None)


def latest_due(schedule: Schedule, after: float, now: float) -> float | None:
    """The last due time that is later than `after` and has come."""
    if now - after > DAY:  # Skips most of a long downtime, which could be millions of times.
        before = cron.due_minute_before(schedule.cron, schedule.timezone, now)
        # A day is more than any change of the clocks.
        after = max(after, before - DAY) if before else after
    times = cron.due_times(schedule.cron, schedule.timezone, after)
    return max(takewhile(lambda time: time <= now, times), default=None)
