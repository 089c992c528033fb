"""Warm workers, one pool for each script."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from surefoot_executors.kit import Attempt, Failure
from surefoot_executors.script.dependencies import python_for
from surefoot_executors.script.files import Script
from surefoot_executors.script.launcher import Launcher
from surefoot_executors.script.worker import Worker

# A start costs as much as a hundred quick calls, so a call first waits this long for a worker.
PATIENCE_SECONDS = 0.02
# A queue that moves faster than this is held up by the executor, and no new worker would help.
BRISK_CALLS_PER_SECOND = 750
# Starting more at once would only make each of them later.
STARTS_AT_ONCE = max(2, os.cpu_count() or 1)
IDLE_SECONDS = 60.0
# Past this many scripts, the idle workers of the least recently used are retired early.
WARM_SCRIPTS = 64


class Pool:
    def __init__(self, script: Script, python: Path, on_empty: Callable[[], object]) -> None:
        self._script = script
        self._launcher = Launcher(python, script)
        self._on_empty = on_empty
        self._loop = asyncio.get_running_loop()
        self._workers: set[Worker] = set()
        self._starting: set[asyncio.Task[None]] = set()
        self._served = 0
        # When a worker last became ready, and `_served` as it was.
        self._grown = 0.0, 0
        # Both are oldest first, with the time since when. A call also notes `_served` as it was.
        self._idle: dict[Worker, float] = {}
        self._waiting: deque[tuple[asyncio.Future[Worker], float, int]] = deque()
        self._grow_timer: asyncio.TimerHandle | None = None
        self._retire_timer: asyncio.TimerHandle | None = None

    async def acquire(self) -> Worker:
        if self._idle:
            return self._idle.popitem()[0]  # The latest, so that the spare ones grow old.
        waiter: asyncio.Future[Worker] = self._loop.create_future()
        self._waiting.append((waiter, time.monotonic(), self._served))
        if self._grow_timer is None:
            self._grow()
        try:
            return await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled() and waiter.exception() is None:
                self.release(waiter.result())
            raise

    def release(self, worker: Worker) -> None:
        if not worker.usable:
            return
        if waiter := self._next_waiter():
            waiter.set_result(worker)
            self._served += 1
            return
        self._idle[worker] = time.monotonic()
        if self._retire_timer is None:
            self._retire_timer = self._loop.call_later(IDLE_SECONDS, self._retire_the_old)

    def retire(self, idle_for: float) -> None:
        for worker, since in list(self._idle.items()):
            if time.monotonic() - since >= idle_for:
                del self._idle[worker]
                worker.retire()

    async def close(self) -> None:
        for timer in (self._grow_timer, self._retire_timer):
            if timer is not None:
                timer.cancel()
        self._idle.clear()
        self._waiting.clear()
        while self._workers or self._starting:
            for worker in self._workers:
                worker.end()
            await asyncio.wait(
                [*self._starting, *(worker.gone for worker in self._workers)],
                return_when=asyncio.FIRST_COMPLETED,
            )
        self._launcher.close()

    def _next_waiter(self) -> asyncio.Future[Worker] | None:
        while self._waiting:
            waiter = self._waiting.popleft()[0]
            if not waiter.done():
                return waiter
        return None

    def _grow(self) -> None:
        """Starts a worker for each call that has waited too long. Runs again while any wait."""
        if self._grow_timer is not None:
            self._grow_timer.cancel()
            self._grow_timer = None
        while self._waiting and self._waiting[0][0].done():
            self._waiting.popleft()
        if not self._waiting:
            self._leave_if_empty()
            return
        now = time.monotonic()
        # The newest worker gets its chance first, so that a wait for it starts no more.
        waits = (max(it[1:], self._grown) for it in islice(self._waiting, STARTS_AT_ONCE))
        wanted = sum(
            now - since >= max(PATIENCE_SECONDS, (self._served - served) / BRISK_CALLS_PER_SECOND)
            for since, served in waits
        )
        if not any(worker.usable for worker in self._workers):
            wanted = max(wanted, 1)
        for _ in range(wanted - len(self._starting)):
            task = self._loop.create_task(self._start())
            self._starting.add(task)
            task.add_done_callback(self._started)
        self._grow_timer = self._loop.call_later(PATIENCE_SECONDS / 2, self._grow)

    async def _start(self) -> None:
        try:
            worker = Worker(self._launcher, self._script)
            self._workers.add(worker)
            worker.gone.add_done_callback(lambda _: self._remove(worker))
            await worker.connect()
        except OSError as error:
            message = f"cannot start a worker: {error}"
            self._fail_one(Failure("script_failed", message, retryable=True, effect="none"))
        except Failure as failure:
            self._fail_one(failure)
        else:
            self._grown = time.monotonic(), self._served
            self.release(worker)

    def _fail_one(self, failure: Failure) -> None:
        if waiter := self._next_waiter():
            waiter.set_exception(failure)

    def _started(self, task: asyncio.Task[None]) -> None:
        self._starting.discard(task)
        self._grow()

    def _retire_the_old(self) -> None:
        self.retire(IDLE_SECONDS)
        self._retire_timer = None
        if self._idle:
            delay = next(iter(self._idle.values())) + IDLE_SECONDS - time.monotonic()
            self._retire_timer = self._loop.call_later(delay, self._retire_the_old)

    def _remove(self, worker: Worker) -> None:
        self._workers.discard(worker)
        self._idle.pop(worker, None)
        self._leave_if_empty()

    def _leave_if_empty(self) -> None:
        if not (self._workers or self._starting or self._waiting):
            self._launcher.close()
            self._on_empty()


class Pools:
    def __init__(self) -> None:
        self._pools: dict[Script, Pool] = {}  # Least recently used first.

    async def get(self, script: Script, attempt: Attempt) -> Pool:
        """The script's pool. Acquire from it before awaiting anything else, or it may be gone."""
        if script not in self._pools:
            python = await python_for(script.code, attempt)
            if script not in self._pools:
                self._add(script, python)
        pool = self._pools[script] = self._pools.pop(script)
        return pool

    async def close(self) -> None:
        await asyncio.gather(*(pool.close() for pool in self._pools.values()))
        self._pools.clear()

    def _add(self, script: Script, python: Path) -> None:
        def remove() -> None:
            if self._pools.get(script) is pool:
                del self._pools[script]

        pool = self._pools[script] = Pool(script, python, on_empty=remove)
        for old in list(self._pools.values())[:-WARM_SCRIPTS]:
            old.retire(idle_for=0)
