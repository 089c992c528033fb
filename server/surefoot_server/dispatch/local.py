"""The executors that the orchestrator starts itself, and restarts if they die.

Each has a session of its own, so Ctrl-C spares it. When its input closes it exits, unless that
could lose an outcome. Then it takes nothing new, and stays for the lease: the next orchestrator on
the data folder adopts it, and collects from it.
"""

import asyncio
import logging
import os
import re
import secrets
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from surefoot_server.dispatch import local_records
from surefoot_server.dispatch.addresses import LOCAL
from surefoot_server.dispatch.config import Access
from surefoot_server.dispatch.local_records import Record
from surefoot_server.dispatch.peers import Peer
from surefoot_server.dispatch.pool import Pool
from surefoot_server.flows.kinds import BUILT_IN_ACTIONS
from surefoot_server.tasks import Tasks

logger = logging.getLogger(__name__)

# The orchestrator's own variables hold its token, its secrets and its addresses.
_PASSED_ON = ("SUREFOOT_CAPACITY", "SUREFOOT_SCRIPT_MEMORY")
_ANNOUNCEMENT = re.compile(r"listening on (\S+) as (\S+)\n")
_LONGEST_PAUSE = 10.0
_EXIT_WITHIN = 3.0
_CHECK_ADOPTED_EVERY = 0.2


class LocalExecutors:
    def __init__(
        self,
        pool: Pool,
        folder: Path,
        command: Sequence[str],
        deny: Sequence[str],
        proxy: str | None,
    ) -> None:
        """`folder` is for their records."""
        self._pool = pool
        self._folder = folder
        self._command = command
        self._options = ["--listen", "127.0.0.1:0", "--supervised", f"--linger={pool.config.lease}"]
        self._options += [f"--deny={network}" for network in deny]
        # Not an option: any user can read a command line, and the URL may hold a password.
        self._variables = {"SUREFOOT_PROXY": proxy} if proxy else {}
        self._access = Access(secrets.token_urlsafe(32))
        self._tasks = Tasks()

    def adopt_orphans(self) -> None:
        """They get no new attempts, since they have another orchestrator's settings."""
        for file, record in local_records.living(self._folder):
            address = f"{LOCAL}{record.kind}#{record.instance[:8]}"
            peer = self._pool.add(address, Access(record.token))
            peer.retired, peer.instance = True, record.instance
            peer.move(record.target)
            self._tasks.spawn(self._wait_for_end(file, peer))

    def start_on_demand(self) -> None:
        self._pool.started_on_demand.update(BUILT_IN_ACTIONS)
        self._tasks.supervise("local executors", self._start_what_is_missing)

    async def close(self) -> None:
        await self._tasks.close()

    async def _wait_for_end(self, file: Path, peer: Peer) -> None:
        while True:
            await asyncio.sleep(_CHECK_ADOPTED_EVERY)
            with suppress(OSError):  # With no descriptor to spare, it looks again later.
                if local_records.has_ended(file):
                    break
        peer.end("it has exited")
        self._pool.remove(peer.address)

    async def _start_what_is_missing(self) -> None:
        while True:
            if (kind := await self._pool.next_missing()) in BUILT_IN_ACTIONS:
                self._tasks.spawn(self._supervise(kind, self._pool.add(LOCAL + kind, self._access)))

    async def _supervise(self, kind: str, peer: Peer) -> None:
        pause = 0.0
        while True:
            began = time.monotonic()
            peer.move(None, "it is starting")
            try:
                problem = f"it exited with status {await self._run(kind, peer)}"
            except OSError as error:
                problem = f"it cannot be started: {error}"
            peer.end(problem)
            logger.warning("restarting an executor", extra={"kind": kind, "problem": problem})
            # One that keeps dying at its start must not take the machine with it.
            pause = 0 if time.monotonic() - began > 1 else min(pause * 2 + 0.1, _LONGEST_PAUSE)
            await asyncio.sleep(pause)

    async def _run(self, kind: str, peer: Peer) -> int:
        file, process = self._spawn(kind)
        assert process.stdin
        said, loop = asyncio.StreamReader(), asyncio.get_running_loop()
        pipe, stays = None, False
        try:
            pipe, _ = await loop.connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(said), process.stdout
            )
            async for line in said:  # It ends when the process does.
                announced = _ANNOUNCEMENT.fullmatch(line.decode(errors="replace"))
                if announced and peer.target is None:
                    target, instance = announced.groups()
                    local_records.write(file, Record(kind, target, instance, self._access.token))
                    peer.move(target)
        except asyncio.CancelledError:
            process.stdin.close()
            # One that never listened has nothing to lose.
            stays = peer.target is not None and await _stays(said)
            raise
        finally:
            process.stdin.close()
            if pipe:
                pipe.close()
            if stays:
                threading.Thread(target=process.wait, daemon=True).start()
            else:
                process.kill()
                process.wait()
                with suppress(OSError):
                    file.unlink()
        return process.returncode

    def _spawn(self, kind: str) -> tuple[Path, "subprocess.Popen[bytes]"]:
        environment = {
            name: value
            for name, value in os.environ.items()
            if name in _PASSED_ON or not name.startswith("SUREFOOT_")
        }
        file, lock = local_records.create(self._folder)
        try:
            # Not asyncio's subprocesses: uvloop forks, which is slow and unsafe beside gRPC.
            return file, subprocess.Popen(
                [*self._command, kind, *self._options],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment | self._variables | {"SUREFOOT_EXECUTOR_TOKEN": self._access.token},
                pass_fds=[lock],
                start_new_session=True,
            )
        except OSError:
            file.unlink()
            raise
        finally:
            os.close(lock)


async def _stays(said: asyncio.StreamReader) -> bool:
    """Whether an executor whose input was closed is still there. One that is too slow may be."""
    try:
        return b"staying\n" in await asyncio.wait_for(said.read(), _EXIT_WITHIN)
    except TimeoutError:
        return True
