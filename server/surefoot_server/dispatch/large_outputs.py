"""Receives large outputs a few at a time, so that memory has a bound however many are ready."""

import asyncio
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress

from surefoot.v1 import executor_pb2 as pb
from surefoot_server.dispatch import messages, output_check
from surefoot_server.engine.ports import Outcome, Recorder, Unwritable
from surefoot_server.tasks import Tasks

LARGE_BYTES = 2**20
_AT_ONCE = 2
# Parsing more would stall the event loop for longer than a process takes to start. No thread can
# do it instead, since the parser holds the interpreter's lock.
_CHECK_APART_ABOVE = 2 * 2**20


class LargeOutputs:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def receive(
        self, fetch: Callable[[], Awaitable[pb.ExecuteResponse]], recorder: Recorder
    ) -> Outcome:
        await self._turns.acquire()
        try:
            outcome = await _outcome(await fetch())
        except BaseException:
            self._turns.release()
            raise
        # The engine saves an outcome before its next await, so this task's commit includes it.
        self._tasks.spawn(self._end_turn_once_stored(recorder))
        return outcome

    async def _end_turn_once_stored(self, recorder: Recorder) -> None:
        try:
            with suppress(Unwritable):
                await recorder.commit()
        finally:
            self._turns.release()


async def _outcome(response: pb.ExecuteResponse) -> Outcome:
    text = response.success.output_json.encode()
    if len(text) <= _CHECK_APART_ABOVE:
        return messages.outcome(response)
    del response
    command = [sys.executable, "-P", "-m", output_check.__name__]
    checked = await asyncio.to_thread(
        subprocess.run, command, input=text, capture_output=True, start_new_session=True
    )
    del text
    if checked.returncode == output_check.UNUSABLE:
        return messages.unusable(*checked.stdout.decode().split("\n", 1))
    if checked.returncode:  # The walk is begun again, and the executor still has the output.
        raise OSError(f"the check of a large output ended with status {checked.returncode}")
    return Outcome("success", output_json=checked.stdout.decode())
