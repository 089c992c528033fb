"""Which runs are in memory. A run that waits is dropped, and walked again when it is due."""

import asyncio
import logging
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Callable

from surefoot_server.engine import actions, unknown
from surefoot_server.engine.damage import fail_damaged_run
from surefoot_server.engine.exits import Damaged
from surefoot_server.engine.records import RunRecord
from surefoot_server.engine.runs import run_flow
from surefoot_server.engine.steps import run_step
from surefoot_server.engine.walks import Walk
from surefoot_server.engine.world import World
from surefoot_server.tasks import Tasks

logger = logging.getLogger(__name__)

MOST_WALKS = 1000
# Past that, each flow may still have this part of it, so that one's backlog holds up no other.
_SHARE = 1 / 50
_LOOK_AT_SHARES_EVERY = 0.5
# A shorter wait costs less than walking the run again. It grows with the square of the steps that
# a walk had to pass, so that a long run stops paying for its past at every wait.
_SHORT_WAIT = 2.0

# Steps nest 64 deep, and each level is about a dozen frames.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 3000))


class Scheduler:
    def __init__(self, world: World, solo: bool = False, most_walks: int = MOST_WALKS) -> None:
        self.world = world
        self.solo = solo
        self.tasks = Tasks()
        # Told of each top-level run that ends, before that is committed.
        self.on_end: Callable[[RunRecord], None] = lambda _: None
        self._most_walks = most_walks
        self._walks: dict[str, tuple[Walk, asyncio.Task[None]]] = {}
        self._walks_of: Counter[str] = Counter()
        self._adopted: set[str] = set()
        self._unwritable: set[str] = set()
        self._listeners: defaultdict[str, set[str]] = defaultdict(set)
        # Runs are due for which there was no room.
        self._behind = False
        self._look_again = asyncio.Event()
        world.executors.on_serving = lambda kind: self.announce(actions.topic(kind))
        world.records.on_unwritable = self._fail_unwritable

    def start(self) -> None:
        if not self.solo:
            self.tasks.spawn(self._keep_time())
            self._collect_late_of(None)

    async def close(self) -> None:
        """Drops every walk, just as a crash would."""
        for walk, _ in self._walks.values():
            walk.dropped = True
        self._most_walks = 0
        await self.tasks.close()

    @property
    def walking(self) -> int:
        return len(self._walks)

    def is_walking(self, root: str) -> bool:
        return root in self._walks

    def wake(self, run: RunRecord, first: bool = False) -> None:
        """Has a top-level run look at its records again: now, or when there is room."""
        if run.id in self._walks:
            self._walks[run.id][0].poke()
        elif run.ended_at is not None or (run.held and not run.cancelling):
            return
        elif self._has_room_for(run):
            self._begin(run, first)
        else:
            now = self.world.clock.now()
            run.needs_person = False
            self._behind = True
            self.wake_at(run, min(now, run.wake_at or now))

    def wake_at(self, run: RunRecord, time: float | None) -> None:
        run.wake_at = time
        self.world.records.save_run(run)
        if time is not None:
            self._look_again.set()
            if run.id in self._adopted:
                self.world.clock.call_at(time, lambda: self._wake_if_due(run))

    def adopt(self, run: RunRecord) -> None:
        """Tells a solo scheduler to advance this top-level run."""
        if self.solo and run.id not in self._adopted:
            self._adopted.add(run.id)
            self._collect_late_of(run.id)
            if run.status == "queued" and run.wake_at is not None:
                self.wake_at(run, run.wake_at)
            else:
                self.wake(run)

    def listen(self, topic: str, root: str) -> None:
        self._listeners[topic].add(root)

    def announce(self, topic: str) -> None:
        for root in sorted(self._listeners.pop(topic, ())):
            if run := self.world.records.run(root):
                self.wake(run)

    def on_idle(self, walk: Walk) -> None:
        """Every strand of the walk is paused."""
        root, pauses = walk.root, walk.top.pauses
        due = min(pause.due for pause in pauses)
        crowded = len(self._walks) > self._most_walks / 2
        short = due - self.world.clock.now() <= _SHORT_WAIT * max(1, walk.passed) ** 2
        if self.solo or (short and not crowded):
            return
        self.drop(root)
        root.live = any(pause.topic for pause in pauses)
        self.wake_at(root, None if due == math.inf else due)

    def _collect_late_of(self, root: str | None) -> None:
        for step in self.world.records.undecided_steps(root):
            if step.attempts[-1].may_report:
                unknown.collect_late(self, step, step.attempts[-1])

    def _has_room_for(self, run: RunRecord) -> bool:
        if self.solo:
            return run.id in self._adopted and self._most_walks > 0
        if run.cancelling:  # It will not stay, and its user is waiting.
            return self._most_walks > 0
        has_room = len(self._walks) < self._most_walks and not self._behind
        return has_room or self._share_left(run.flow) > 0

    def _share_left(self, flow: str) -> int:
        return int(self._most_walks * _SHARE) - self._walks_of[flow]

    def _wake_if_due(self, run: RunRecord) -> None:
        if run.wake_at is not None and run.wake_at <= self.world.clock.now():
            self.wake(run)

    def _begin(self, run: RunRecord, first: bool = False) -> None:
        if run.wake_at is not None:  # The timer may be set for this run.
            self._look_again.set()
        run.live, run.wake_at, run.held = True, None, None
        run.status, run.waits, run.needs_person = "running", [], False
        self.world.records.save_run(run)
        try:
            walk = Walk(self, run, self.world.records.arguments(run), run_step)
        except Exception as error:
            self.tasks.spawn(self._give_up(run, error))
            return
        walk.first = first
        self._walks[run.id] = walk, self.tasks.spawn(self._drive(walk))
        self._walks_of[run.flow] += 1

    async def _drive(self, walk: Walk) -> None:
        try:
            await run_flow(walk.top)
        except Exception as error:
            walk.dropped = True
            await self._give_up(walk.root, error)
        else:
            self._end(walk.root)
        await self.world.records.commit()

    async def _give_up(self, run: RunRecord, error: Exception) -> None:
        await self.world.records.commit()  # Its steps are found by a search.
        if run.ended_at is not None and run.id not in self._walks:
            return  # It could not begin, and was woken twice.
        logger.error("a run cannot go on", extra={"run": run.id}, exc_info=error)
        fail_damaged_run(self, run, error)
        self._end(run)

    def _end(self, run: RunRecord) -> None:
        self._forget(run)
        self.on_end(run)

    def drop(self, run: RunRecord) -> None:
        """Ends the run's walk where it is, if it has one."""
        if run.id in self._walks:
            walk, task = self._walks[run.id]
            walk.dropped = True
            task.cancel()
            self._forget(run)

    def _fail_unwritable(self, root: str, error: Exception) -> None:
        if root in self._walks:
            self.drop(self._walks[root][0].root)
        if root in self._unwritable:  # Not even its failure can be stored.
            self.world.records.set_aside(root)
        elif (run := self.world.records.run(root)) and run.ended_at is None:
            self._unwritable.add(root)
            run.wake_at = None
            self.tasks.spawn(self._give_up(run, error))

    def _forget(self, run: RunRecord) -> None:
        if self._walks.pop(run.id, None):
            self._walks_of[run.flow] -= 1
        if self._behind:
            self._look_again.set()

    async def _keep_time(self) -> None:
        records, clock = self.world.records, self.world.clock
        shares_due = 0.0
        while True:
            self._look_again.clear()
            await records.commit()
            room = max(0, self._most_walks - len(self._walks))
            due = records.due_runs(clock.now(), room)
            self._behind = len(due) == room
            self._begin_all(due)
            if due:
                continue
            next_due = records.next_due()
            if self._behind and next_due is not None:
                if clock.now() >= shares_due:
                    shares_due = clock.now() + _LOOK_AT_SHARES_EVERY
                    self._begin_within_shares()
                next_due = max(next_due, shares_due)
            timer = None if next_due is None else clock.call_at(next_due, self._look_again.set)
            await self._look_again.wait()
            if timer:
                timer.cancel()

    def _begin_within_shares(self) -> None:
        records, now = self.world.records, self.world.clock.now()
        for flow in records.flow_names():
            self._begin_all(records.due_runs_of(flow, now, max(0, self._share_left(flow))))

    def _begin_all(self, due: list[str]) -> None:
        records = self.world.records
        for run_id in due:
            run = records.run(run_id)
            if run is None or run.damaged:
                records.set_aside(run_id)
                if run and run.error:  # Its attempts in flight must still be listed.
                    fail_damaged_run(self, run, Damaged(run.error))
            elif run.wake_at is not None and run.wake_at <= self.world.clock.now():
                self._begin(run)
