"""When a schedule is due. A daily time comes once a day, also on the days when clocks change."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from surefoot_server.flows.model import Schedule

# More than any change of the clocks.
_DAY = 24 * 3600


def next_due(schedule: Schedule, after: float) -> float | None:
    return next(_times(schedule, after), None)


def latest_due(schedule: Schedule, after: float, now: float) -> float | None:
    """The last due time that is later than `after` and has come."""
    if now - after > _DAY:  # Skips most of a long downtime, which could be millions of times.
        before = next(CronSim(schedule.cron, _local(schedule, now), reverse=True), None)
        after = max(after, before.timestamp() - _DAY) if before else after
    latest = None
    for time in _times(schedule, after):
        if time > now:
            break
        latest = time
    return latest


def _times(schedule: Schedule, after: float) -> Iterator[float]:
    times = (due.timestamp() for due in CronSim(schedule.cron, _local(schedule, after)))
    return (time for time in times if time > after)


def _local(schedule: Schedule, time: float) -> datetime:
    return datetime.fromtimestamp(time, ZoneInfo(schedule.timezone))
