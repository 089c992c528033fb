"""The top-level settings and triggers of a flow, put into words."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from surefoot.words import count
from surefoot_server.flows import cron
from surefoot_server.flows.describe.outline import Setting
from surefoot_server.flows.describe.summaries import with_key, written
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.model import Flow, Schedule, Webhook

_TIMES_SHOWN = 3
_SENDERS = {
    "github": "GitHub",
    "gitlab": "GitLab",
    "stripe": "Stripe",
    "slack": "Slack",
    "shopify": "Shopify",
    "standard": "Standard Webhooks",
}
_OVERLAPS = {
    "latest": "one run waits behind it, and a newer due time replaces that one",
    "queue": "each due time queues a run",
    "skip": "a due time is skipped",
    "allow": "the next starts all the same",
}


_OVERFLOWS = {
    "queue": "the rest are queued in order",
    "skip": "any other is skipped",
    "latest": "only the newest of the rest is kept queued",
}


def flow_settings(flow: Flow, now: float) -> list[Setting]:
    """Each schedule comes with its first due times after `now`."""
    return [
        *(setting for schedule in flow.schedules for setting in _schedule(schedule, now)),
        *map(_webhook, flow.webhooks),
        *_limits(flow),
    ]


def _schedule(schedule: Schedule, now: float) -> Iterator[Setting]:
    zone = ZoneInfo(schedule.timezone)
    times = [
        datetime.fromtimestamp(time, zone)
        for time in islice(cron.due_times(schedule.cron, schedule.timezone, now), _TIMES_SHOWN)
    ]
    pattern = "%a %Y-%m-%d %H:%M" + (":%S" if any(time.second for time in times) else "")
    coming = ", ".join(time.strftime(pattern) for time in times)
    yield Setting("schedule", f"Schedule `{schedule.cron}` in {schedule.timezone}: next {coming}")
    yield Setting("overlap", f"While its last run has not ended, {_OVERLAPS[schedule.overlap]}")


def _webhook(hook: Webhook) -> Setting:
    words = f"Webhook POST /hooks/{hook.name}: proves the secret {hook.secret}"
    if hook.verify:
        words += " in the URL" if hook.verify == "url" else f" as {_SENDERS[hook.verify]} does"
    if hook.when:
        words += f", counts only if {written(hook.when, bare=True)}"
    if send := hook.send:
        words += f", sends the event {send.event}"
        words += f" for {written(send.key, bare=True)}" if send.key else ""
    if hook.respond_within:
        words += f", waits {format_duration(hook.respond_within)} to answer with the result"
    if hook.dedupe:
        result = "event" if hook.send else "run"
        words += f", and gives one {result} for each {written(hook.dedupe, bare=True)}"
    return Setting("webhook", words)


def _limits(flow: Flow) -> Iterator[Setting]:
    for name, value in flow.labels.items():
        yield Setting("labels", f"Label {name}: {written(value)}")
    if limit := flow.concurrency:
        runs = count(limit.limit, "run") + with_key(limit.key)
        words = f"at most {runs} under way, and {_OVERFLOWS[limit.overflow]}"
        yield Setting("concurrency", f"Concurrency: {words}")
    if breaker := flow.circuit_breaker:
        failures, cooldown = count(breaker.failures, "failed run"), breaker.cooldown
        words = f"after {failures} in a row, new runs are held for {format_duration(cooldown)}"
        yield Setting("circuit_breaker", f"Circuit breaker: {words}")
