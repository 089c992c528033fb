"""How the triggers of one version differ from those of another."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from surefoot_server.flows.model import Flow, Schedule, Webhook

Trigger: TypeAlias = Schedule | Webhook


def trigger_changes(old: Flow | None, new: Flow) -> Iterator[tuple[Trigger | None, Trigger | None]]:
    """Each as it was and as it is. One that is added was None, and one that is removed is None."""
    before: list[Trigger] = [*old.schedules, *old.webhooks] if old else []
    after: list[Trigger] = [*new.schedules, *new.webhooks]
    # From the closest match to the loosest: any schedule that is left over may be an edited one.
    identities: tuple[Callable[[Trigger], object], ...] = (
        lambda it: it,
        lambda it: it.name if isinstance(it, Webhook) else (it.cron, it.timezone),
        lambda it: it.name if isinstance(it, Webhook) else None,
    )
    for identity in identities:
        for trigger in list(after):
            if match := next((it for it in before if identity(it) == identity(trigger)), None):
                before.remove(match)
                after.remove(trigger)
                if match != trigger:
                    yield match, trigger
    yield from ((None, added) for added in after)
    yield from ((removed, None) for removed in before)
