"""The engine, as the rest of the server sees it."""

from collections.abc import Mapping, Sequence
from functools import partial

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.ports import Ports
from surefoot_server.engine.scheduling import (
    MOST_WALKS,
    Commands,
    Inbox,
    NewRuns,
    RunRequest,
    Scheduler,
    fail_unwritable_runs,
    keep_time,
    list_lost_attempts,
)
from surefoot_server.engine.state import Command, Permit, RequestKey, event_key, executor_key
from surefoot_server.engine.walk import key_text, new_id
from surefoot_server.flows.limits import NAME_WORDS, is_name
from surefoot_server.problems import Refused, refusal


class Engine:
    def __init__(
        self,
        ports: Ports,
        server_vars: Mapping[str, Json],
        *,
        solo: bool = False,
        max_queued: int = 100_000,
        most_walks: int = MOST_WALKS,
    ) -> None:
        """A `solo` engine advances only the runs that it is told to `follow`."""
        self.ports = ports
        self.server_vars = server_vars
        self._scheduler = Scheduler(ports, solo, most_walks)
        self._new_runs = NewRuns(ports, server_vars, max_queued)
        self.linker = self._new_runs.linker

    @property
    def walking(self) -> int:
        """How many top-level runs are in memory."""
        return self._scheduler.walking

    def is_under_way(self, run_id: str) -> bool:
        """Whether this top-level run is being walked here, and needs nobody."""
        return self._scheduler.is_under_way(run_id)

    async def start_up(self) -> None:
        """Goes on with all that the last orchestrator left, and from then on with what is due."""
        scheduler, tasks = self._scheduler, self._scheduler.tasks
        await self.ports.store.recover()
        if scheduler.followed is None:
            tasks.supervise("late results", self._collect_late_results)
        else:
            await list_lost_attempts(self.ports)
        tasks.supervise("inbox", Inbox(scheduler, Commands(scheduler, self._new_runs)).serve)
        tasks.supervise("timers", partial(keep_time, scheduler))
        tasks.supervise("executors", self._wake_for_executors)
        tasks.supervise("unwritable", partial(fail_unwritable_runs, scheduler, scheduler.drop))

    def take_up_owned(self) -> None:
        """For a node of a cluster that has gained runs."""
        self._scheduler.changed.set()
        self._scheduler.tasks.supervise("takeover", self._take_over)

    def drop_unowned(self) -> None:
        self._scheduler.drop_unowned()

    async def close(self) -> None:
        """Drops every walk, just as a crash would."""
        await self._scheduler.close()

    async def start(self, request: RunRequest, keys: Sequence[RequestKey] = ()) -> str:
        """Gives the id of a run that is on disk: a new one, or an earlier request's."""
        try:
            new = await self._new_runs.prepare(request)
        except Refused:
            if earlier := await self.ports.store.earlier_answer(keys):
                return earlier
            raise
        if not new.record.admitted or not self._scheduler.room:
            self._new_runs.count_as_queued()
        return await self._scheduler.accept(new, keys)

    async def send(self, command: Command, key: RequestKey | None = None) -> str:
        """Gives the id of the run that the command changed or made, once that is on disk."""
        if not (key and key.id):  # The answer is found by this id.
            key = RequestKey(f"once {new_id()}", audit=key.audit if key else None)
        return await self.ports.store.send(command, key)

    async def send_event(
        self,
        name: str,
        key: Json = "",
        value: Json = None,
        keys: Sequence[RequestKey] = (),
        taker: Permit | None = None,
    ) -> str:
        """Gives the top-level run that got the event, or nothing if it is kept. Raises Refused."""
        if not is_name(name):
            raise refusal("invalid_request", f"an event's name must be {NAME_WORDS}")
        try:
            queue = event_key(name, key_text(key))
            data.dump_checked(value)
        except ValueError as error:
            raise refusal("invalid_input", f"the event: {error}") from None
        except data.TooLarge as error:
            raise refusal("too_large", f"the event's data: {error}") from None
        return await self.ports.store.send_event(queue, value, keys, taker)

    async def follow(self, root: str) -> None:
        """Has a solo engine advance this top-level run."""
        scheduler = self._scheduler
        if scheduler.followed is None or root in scheduler.followed:
            return
        scheduler.followed.add(root)
        await scheduler.late_results.collect_all_of(root)
        async with self.ports.store.open(root) as state:
            if state:
                scheduler.wake(state)
                await state.commit()

    async def _take_over(self) -> None:
        """Their last owner may have lacked an executor that this node has."""
        store, prefix = self.ports.store, executor_key("")
        for key in await store.count_waiting(prefix):
            if self.ports.executors.serves(key.removeprefix(prefix)):
                await store.dismiss(key)
        await self._collect_late_results()

    async def _collect_late_results(self) -> None:
        for root in await self.ports.store.undecided_roots():
            await self._scheduler.late_results.collect_all_of(root)

    async def _wake_for_executors(self) -> None:
        store, executors, prefix = self.ports.store, self.ports.executors, executor_key("")
        if self._scheduler.followed is None:
            for key in await store.count_waiting(prefix):
                executors.serves(key.removeprefix(prefix))  # Asking starts a local one.
        async for kind in executors.newly_served():
            await store.dismiss(executor_key(kind))
