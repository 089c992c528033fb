"""The executors that the orchestrator starts itself, restarts if they die, and takes with it."""

import asyncio
import logging
import os
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from surefoot_server.dispatch.discovery import LOCAL
from surefoot_server.dispatch.peers import Peer
from surefoot_server.dispatch.pool import Pool
from surefoot_server.dispatch.terms import Access
from surefoot_server.tasks import Tasks

logger = logging.getLogger(__name__)

KINDS = ("script", "http", "sql", "email", "scrape")

# The orchestrator's own variables hold its token, its secrets and its addresses.
_PASSED_ON = ("SUREFOOT_CAPACITY", "SUREFOOT_SCRIPT_MEMORY")
_ANNOUNCEMENT = b"listening on "
_LONGEST_PAUSE = 10.0
_EXIT_WITHIN = 3.0


class LocalExecutors:
    """Each has a session of its own, so Ctrl-C spares it, and exits when its input closes."""

    def __init__(self, pool: Pool, command: Sequence[str], deny: Sequence[str]) -> None:
        self._pool = pool
        self._command = command
        self._options = ["--listen", "127.0.0.1:0", "--supervised"]
        self._options += [f"--deny={network}" for network in deny]
        self._access = Access(secrets.token_urlsafe(32))
        self._tasks = Tasks()

    def start(self, kind: str) -> None:
        if kind in KINDS and LOCAL + kind not in self._pool.peers:
            self._tasks.spawn(self._supervise(kind, self._pool.add(LOCAL + kind, self._access)))

    async def close(self) -> None:
        await self._tasks.close()

    async def _supervise(self, kind: str, peer: Peer) -> None:
        pause = 0.0
        while True:
            began = time.monotonic()
            peer.move(None, "it is starting")
            try:
                problem = f"it exited with status {await self._run(kind, peer)}"
            except OSError as error:
                problem = f"it cannot be started: {error}"
            peer.move(None, problem)
            logger.warning("restarting an executor", extra={"kind": kind, "problem": problem})
            # One that keeps dying at its start must not take the machine with it.
            pause = 0 if time.monotonic() - began > 1 else min(pause * 2 + 0.1, _LONGEST_PAUSE)
            await asyncio.sleep(pause)

    async def _run(self, kind: str, peer: Peer) -> int:
        environment = {
            name: value
            for name, value in os.environ.items()
            if name in _PASSED_ON or not name.startswith("SUREFOOT_")
        }
        process = await asyncio.create_subprocess_exec(
            *self._command,
            kind,
            *self._options,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=environment | {"SUREFOOT_EXECUTOR_TOKEN": self._access.token},
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        try:
            async for line in process.stdout:
                if line.startswith(_ANNOUNCEMENT) and peer.target is None:
                    peer.move(line.removeprefix(_ANNOUNCEMENT).decode().strip())
            return await process.wait()
        finally:
            process.stdin.close()
            if peer.target is None:  # It has done nothing yet, so there is nothing to wind up.
                _kill(process)
            try:
                await asyncio.wait_for(process.wait(), _EXIT_WITHIN)
            except TimeoutError:
                _kill(process)
                await process.wait()


def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
