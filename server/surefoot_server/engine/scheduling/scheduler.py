"""Which runs are in memory. A run that waits is dropped, and walked again when it is due."""

import asyncio
import logging
import math
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from surefoot_server.engine import trial
from surefoot_server.engine.interpreter import run_step
from surefoot_server.engine.ports import NewerData, NotOwned, Ports, RunState, Unwritable, sleep
from surefoot_server.engine.runs import admit, run_flow
from surefoot_server.engine.scheduling import damage
from surefoot_server.engine.scheduling.late_results import LateResults
from surefoot_server.engine.state import Attempt, NewRun, RequestKey, RunRecord, StepRecord
from surefoot_server.engine.walk import ActiveRun, Walk
from surefoot_server.secrets import MissingKey
from surefoot_server.tasks import Tasks

logger = logging.getLogger(__name__)

MOST_WALKS = 2000
# When the walk limit is reached, each flow keeps this fraction of it, so that one flow's backlog
# cannot starve the rest.
_SHARE = 1 / 50
# A shorter wait costs less than walking the run again. It grows with the square of the steps that
# a walk had to pass, so that a long run stops paying for its past at every wait.
_SHORT_WAIT = 2.0
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 10.0

# Steps nest 64 deep, and each level is about a dozen frames.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 3000))


@dataclass(eq=False, slots=True)
class _Slot:
    root: str
    flow: str
    # None while the run is being accepted, since its caller is owed an answer whatever happens.
    task: asyncio.Task[object] | None = None
    walk: Walk | None = None
    # For a new run that may be held back: set once its record says whether it is.
    judged: asyncio.Event | None = None


class Scheduler:
    def __init__(self, ports: Ports, solo: bool = False, most_walks: int = MOST_WALKS) -> None:
        self.ports = ports
        self.tasks = Tasks(partial(sleep, ports.clock))
        self.loading = asyncio.Lock()
        self.late_results = LateResults(ports, self.tasks, self.wake)
        # A solo scheduler advances only these runs.
        self.followed: set[str] | None = set() if solo else None
        # Runs are due for which there was no room, and new ones go behind them.
        self.is_behind = False
        # Set when there may be a new due time, or room for a run that is due.
        self.changed = asyncio.Event()
        self._most_walks = most_walks
        self._slots: dict[str, _Slot] = {}
        self._slots_of: Counter[str] = Counter()

    async def close(self) -> None:
        """Drops every walk, just as a crash would."""
        self._most_walks = 0
        for root in list(self._slots):
            self.drop(root)
        await self.tasks.close()

    @property
    def walking(self) -> int:
        return len(self._slots)

    @property
    def room(self) -> int:
        return max(0, self._most_walks - len(self._slots))

    def is_under_way(self, root: str) -> bool:
        walk = slot.walk if (slot := self._slots.get(root)) else None
        return walk is not None and walk.root.ended_at is None and not walk.root.needs_person

    def share_left(self, flow: str) -> int:
        return max(0, int(self._most_walks * _SHARE) - self._slots_of[flow])

    async def accept(self, new: NewRun, keys: Sequence[RequestKey]) -> str:
        """Stores a new run. It is walked only once that is done, so a refused one never is."""
        run = new.record
        if run.hold:
            return await self.ports.store.accept(new, keys)
        if not self._has_room_for(run):
            run.wake_at = run.created_at
            return await self.ports.store.accept(new, keys)
        run.live, run.status = True, "running" if run.admitted else "queued"
        run.started_at = run.created_at if run.admitted else None
        slot, answer = self._occupy(run), asyncio.get_running_loop().create_future()
        # The task outlives the caller, who may hang up while the run is being written.
        self.tasks.spawn(self._accept_and_walk(slot, new, keys, answer))
        slot.judged = None if run.admitted else asyncio.Event()
        run_id: str = await answer
        if slot.judged:
            await slot.judged.wait()
            await self.ports.store.commit()
        return run_id

    def wake(self, state: RunState, holder: str | None = None) -> None:
        """Has a run look at its records, and at this holder's permits: now, or given room."""
        run = state.root
        if slot := self._slots.get(run.id):
            if slot.walk:
                if holder is not None:
                    slot.walk.permits_changed.add(holder)
                slot.walk.notify()
        elif run.ended_at is None and (run.hold != "backup" or run.cancelling):
            if run.wake_at is not None:  # The timer may be set for this run.
                self.changed.set()
            now = self.ports.clock.now()
            run.needs_person, run.wake_at = False, min(now, run.wake_at or now)
            state.save_run(run)
            if self._has_room_for(run):
                self.begin(state)

    def begin(self, state: RunState) -> None:
        run = state.root
        if run.id in self._slots or not (self._most_walks and self.ports.store.owns(run.id)):
            return
        run.live, run.wake_at, run.hold, run.needs_person = True, None, None, False
        if run.admitted:
            run.status, run.waits = "running", []
        state.save_run(run)
        slot = self._occupy(run)
        slot.task = self.tasks.spawn(self._drive(slot))

    def drop(self, root: str) -> None:
        """Ends the run's walk where it is, if it has one."""
        if slot := self._slots.get(root):
            if slot.task:
                slot.task.cancel()
            self._vacate(slot)

    def drop_unowned(self) -> None:
        for root in [root for root in self._slots if not self.ports.store.owns(root)]:
            self.drop(root)

    # For walks

    def advances(self, root: str) -> bool:
        return self.followed is None or root in self.followed

    def on_idle(self, root: str, due: float) -> None:
        walk = self._slots[root].walk
        assert walk
        is_crowded = len(self._slots) > self._most_walks / 2
        is_short = due - self.ports.clock.now() <= _SHORT_WAIT * max(1, walk.passed) ** 2
        if is_crowded or not is_short:
            self.drop(root)
            _park(walk.state, None if due == math.inf else due)

    def walk_again(self, root: str) -> None:
        walk = self._slots[root].walk
        assert walk
        self.drop(root)
        _park(walk.state, self.ports.clock.now())

    def collect_late(self, step: StepRecord, attempt: Attempt) -> None:
        self.late_results.collect(step, attempt)

    def _has_room_for(self, run: RunRecord) -> bool:
        if not (self._most_walks and self.advances(run.id) and self.ports.store.owns(run.id)):
            return False
        # A run that is being cancelled will not stay, and its user is waiting.
        if (self.room and not self.is_behind) or run.cancelling or self.share_left(run.flow):
            return True
        self.is_behind = True
        return False

    def _occupy(self, run: RunRecord) -> _Slot:
        slot = self._slots[run.id] = _Slot(run.id, run.flow)
        self._slots_of[run.flow] += 1
        return slot

    def _vacate(self, slot: _Slot) -> None:
        if slot.walk:
            slot.walk.dropped = True
        if slot.judged:
            slot.judged.set()
        if self._slots.get(slot.root) is slot:
            del self._slots[slot.root]
            self._slots_of[slot.flow] -= 1
            if self.is_behind:
                self.changed.set()

    async def _accept_and_walk(
        self, slot: _Slot, new: NewRun, keys: Sequence[RequestKey], answer: asyncio.Future[str]
    ) -> None:
        try:
            run_id = await self.ports.store.accept(new, keys)
        except BaseException as error:
            self._vacate(slot)
            if isinstance(error, asyncio.CancelledError):
                answer.cancel()
                raise
            if not answer.done():
                answer.set_exception(error)
            return
        if not answer.done():
            answer.set_result(run_id)
        if run_id == slot.root and self._slots.get(run_id) is slot:
            slot.task = asyncio.current_task()
            await self._drive(slot, new)
        else:
            self._vacate(slot)

    async def _drive(self, slot: _Slot, accepted: NewRun | None = None) -> None:
        pause = _FIRST_PAUSE
        try:
            while True:
                try:
                    async with self.ports.store.open(slot.root, accepted) as state:
                        if state and state.root.ended_at is None:
                            await self._walk(slot, state, accepted)
                    return
                except (OSError, MemoryError) as error:
                    details = {"run": slot.root, "problem": str(error)}
                    logger.warning("a fault of the machine delays a run", extra=details)
                await sleep(self.ports.clock, pause)
                accepted, pause = None, min(pause * 2, _LONGEST_PAUSE)
        except (Unwritable, NotOwned):
            pass  # `fail_unwritable_runs`, or the next owner, takes it from here.
        finally:
            self._vacate(slot)

    async def _walk(self, slot: _Slot, state: RunState, accepted: NewRun | None) -> None:
        root = state.root
        try:
            try:
                damage.check_readable(state)
                arguments = accepted.arguments if accepted else await state.arguments(root)
                flow = await self.ports.store.flow(root.flow, root.version)
                walk = slot.walk = Walk(self, state, arguments)
                wait = await admit(walk)
                if slot.judged:
                    slot.judged.set()
                if wait:
                    root.status, root.waits, root.needs_person = "queued", [wait], wait.needs_person
                    _park(state, wait.until)
                elif root.ended_at is None and root.trial:
                    run = ActiveRun(walk, root, trial.bare(flow), arguments.inputs)
                    await run_flow(run, partial(trial.run_trial, flow))
                elif root.ended_at is None:
                    run = ActiveRun(walk, root, flow, arguments.inputs)
                    await run_flow(run, run_step, fresh=accepted is not None)
            finally:
                if slot.walk:
                    slot.walk.dropped, slot.walk = True, None
        except (OSError, MemoryError, Unwritable, NotOwned):
            raise
        except (MissingKey, NewerData) as error:
            damage.hold(state, error)
        except Exception as error:
            await damage.fail_run(self, state, error)


def _park(state: RunState, until: float | None) -> None:
    state.root.live, state.root.wake_at = False, until
    state.save_run(state.root)
