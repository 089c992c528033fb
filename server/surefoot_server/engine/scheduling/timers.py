"""Walking the runs that are due, as far as there is room."""

import asyncio
import math

from surefoot_server.engine.ports import NewerData, NotOwned, wait_until
from surefoot_server.engine.scheduling.scheduler import Scheduler

# How many runs are loaded before other work gets its turn.
_AT_ONCE = 100
_LOOK_AT_SHARES_EVERY = 0.5


async def keep_time(scheduler: Scheduler) -> None:
    store, clock = scheduler.ports.store, scheduler.ports.clock
    shares_due = -math.inf
    with store.watch("due", scheduler.changed):
        while True:
            await store.commit()  # Or runs that have just begun would still read as due.
            scheduler.changed.clear()
            room = scheduler.room
            due = await store.due(clock.now(), min(room, _AT_ONCE), among=scheduler.followed)
            scheduler.is_behind = len(due) == min(room, _AT_ONCE)
            await _begin_all(scheduler, due)
            if due:
                continue
            next_due = await store.next_due(scheduler.followed)
            if not room and next_due is not None:
                if clock.now() >= shares_due:
                    shares_due = clock.now() + _LOOK_AT_SHARES_EVERY
                    await _begin_within_shares(scheduler)
                next_due = max(next_due, shares_due)
            await wait_until(clock, next_due, scheduler.changed)


async def _begin_within_shares(scheduler: Scheduler) -> None:
    store, now = scheduler.ports.store, scheduler.ports.clock.now()
    for flow in await store.flows_with_timers():
        if share := scheduler.share_left(flow):
            await _begin_all(scheduler, await store.due(now, share, flow, scheduler.followed))


async def _begin_all(scheduler: Scheduler, roots: list[str]) -> None:
    if roots:
        await asyncio.gather(*(_begin(scheduler, root) for root in roots))


async def _begin(scheduler: Scheduler, root: str) -> None:
    ports = scheduler.ports
    try:
        async with ports.store.open(root) as state:
            # A command may have changed the run since it was found.
            wake_at = state.root.wake_at if state else None
            if state and wake_at is not None and wake_at <= ports.clock.now():
                scheduler.begin(state)
    except NewerData:
        await ports.store.hold(root, "newer_data")
    except NotOwned:
        pass
