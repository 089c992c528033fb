"""Background tasks that end with their owner."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine

logger = logging.getLogger(__name__)

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 10.0
_CANCEL_AGAIN_AFTER = 5.0


class Tasks:
    """Unlike a TaskGroup, it lets the others go on when one fails."""

    def __init__(self, sleep: Callable[[float], Awaitable[None]] = asyncio.sleep) -> None:
        self._sleep = sleep
        self._running: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[object, object, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    def supervise(self, name: str, work: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        """For work that the server cannot do without: it is started again whenever it fails."""
        return self.spawn(_restart_on_failure(name, work, self._sleep))

    async def close(self) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            # A library may swallow a cancellation, as Python 3.11's `wait_for` can.
            await asyncio.wait(self._running, timeout=_CANCEL_AGAIN_AFTER)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._running.remove(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("a background task failed", exc_info=error)


async def _restart_on_failure(
    name: str, work: Callable[[], Awaitable[None]], sleep: Callable[[float], Awaitable[None]]
) -> None:
    loop, pause = asyncio.get_running_loop(), _FIRST_PAUSE
    while True:
        began = loop.time()
        try:
            return await work()
        except Exception as error:
            # A fault of the machine or the database needs no traceback.
            trace = None if isinstance(error, OSError) else error
            details = {"task": name, "problem": str(error)}
            logger.error("a task failed, and starts again", extra=details, exc_info=trace)
        if loop.time() - began > _LONGEST_PAUSE:
            pause = _FIRST_PAUSE
        await sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)
