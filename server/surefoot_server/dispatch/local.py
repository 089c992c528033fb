"""The executors that the orchestrator starts itself, restarts if they die, and takes with it."""

import asyncio
import logging
import os
import secrets
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from surefoot_server import locks
from surefoot_server.dispatch.config import Access
from surefoot_server.dispatch.discovery import LOCAL
from surefoot_server.dispatch.peers import Peer
from surefoot_server.dispatch.pool import Pool
from surefoot_server.flows.kinds import BUILT_IN_ACTIONS
from surefoot_server.tasks import Tasks

logger = logging.getLogger(__name__)


# The orchestrator's own variables hold its token, its secrets and its addresses.
_PASSED_ON = ("SUREFOOT_CAPACITY", "SUREFOOT_SCRIPT_MEMORY")
_ANNOUNCEMENT = b"listening on "
_LONGEST_PAUSE = 10.0
_EXIT_WITHIN = 3.0
# An orphan exits within a second, unless it is frozen.
_ORPHANS_EXIT_WITHIN = 5.0


class LocalExecutors:
    """Each has a session of its own, so Ctrl-C spares it, and exits when its input closes."""

    def __init__(
        self, pool: Pool, command: Sequence[str], deny: Sequence[str], proxy: str | None
    ) -> None:
        self._pool = pool
        self._command = command
        self._options = ["--listen", "127.0.0.1:0", "--supervised"]
        self._options += [f"--deny={network}" for network in deny]
        # Not an option: any user can read a command line, and the URL may hold a password.
        self._variables = {"SUREFOOT_PROXY": proxy} if proxy else {}
        self._access = Access(secrets.token_urlsafe(32))
        self._tasks = Tasks()
        self._locks: list[int] = []

    async def outlast_orphans(self, lock_file: Path) -> None:
        """Waits for those of an orchestrator that was killed, so that no rerun overlaps them.

        Each inherits a lock on the file, which is free only once the last of them has ended.
        """
        deadline = time.monotonic() + _ORPHANS_EXIT_WITHIN
        while (lock := locks.take(lock_file)) is None:
            if time.monotonic() > deadline:
                logger.warning("an executor of the last orchestrator has not ended")
                lock_file.unlink()
            await asyncio.sleep(0.02)
        self._locks.append(lock)

    def start(self, kind: str) -> None:
        if kind in BUILT_IN_ACTIONS and LOCAL + kind not in self._pool.peers:
            self._tasks.spawn(self._supervise(kind, self._pool.add(LOCAL + kind, self._access)))

    async def close(self) -> None:
        await self._tasks.close()
        while self._locks:
            os.close(self._locks.pop())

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
        # Not asyncio's subprocesses: uvloop forks, which is slow and unsafe beside gRPC.
        process = subprocess.Popen(
            [*self._command, kind, *self._options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment | self._variables | {"SUREFOOT_EXECUTOR_TOKEN": self._access.token},
            pass_fds=self._locks,
            start_new_session=True,
        )
        assert process.stdin
        said, loop = asyncio.StreamReader(), asyncio.get_running_loop()
        try:
            await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(said), process.stdout)
            async for line in said:  # It ends when the process does.
                if line.startswith(_ANNOUNCEMENT) and peer.target is None:
                    peer.move(line.removeprefix(_ANNOUNCEMENT).decode().strip())
        finally:
            process.stdin.close()
            if peer.target is not None:  # Otherwise it has done nothing that needs winding up.
                with suppress(TimeoutError):
                    await asyncio.wait_for(said.read(), _EXIT_WITHIN)
            process.kill()
            process.wait()
        return process.returncode
