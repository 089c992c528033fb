"""One executor: the connection to it, and the heartbeat that says whether it is up."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeAlias

from surefoot import transport
from surefoot.v1 import executor_pb2 as pb
from surefoot_server.dispatch import messages
from surefoot_server.dispatch.config import Access, DispatchConfig
from surefoot_server.dispatch.connections import Broken, Connection
from surefoot_server.dispatch.discovery import LOCAL
from surefoot_server.flows.model import PluginKind
from surefoot_server.tasks import Tasks

logger = logging.getLogger(__name__)

Status: TypeAlias = Literal["up", "draining", "down"]

_BEAT_EVERY = 2.0
# Its supervisor sees a local executor end, so an idle server need hardly wake for it.
_BEAT_LOCAL_EVERY = 15.0
_GATHER_OUTCOMES_FOR = 0.25
_ANSWER_WITHIN = 5.0
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0
_START_WITHIN = 5.0
_ALLOW_LONGER_FOR = 60.0


class Peer:
    def __init__(
        self, address: str, access: Access, config: DispatchConfig, on_change: Callable[[], None]
    ) -> None:
        # What attempts and people know it by, and where it listens now. See `discovery`.
        self.address = address
        self.target: str | None = None
        self.status: Status = "down"
        self.problem = "not reached yet"
        # It gets no new attempts, and is kept only for those that it has.
        self.retired = False
        self.instance = ""
        self.capacity = 0
        self.kinds: dict[str, PluginKind] = {}
        self.running = 0
        self.last_heard: float | None = None
        self.connection: Connection | None = None
        # By `time.monotonic`: since when nothing has reached it, and the start of the last try.
        self.down_since = self.last_tried = time.monotonic()
        # Attempts that were given up on, to be stopped should it come back.
        self.to_cancel: set[str] = set()
        self.tried = asyncio.Event()

        self._access = access
        self._config = config
        self._on_change = on_change
        self._started_at = 0.0
        self._longer_start = self._longer_until = 0.0
        self._recorded: list[str] = []
        self._changed = asyncio.Event()
        self._look_now = asyncio.Event()
        self._tasks = Tasks()
        self._tasks.supervise("heartbeat", self._keep_in_touch)

    @property
    def room(self) -> int:
        return self.capacity - self.running if self.status == "up" and not self.retired else 0

    @property
    def start_within(self) -> float:
        """How long a request may take to arrive. Losing an executor takes that much longer."""
        slow = time.monotonic() < self._longer_until
        return min(max(_START_WITHIN, self._longer_start if slow else 0), self._config.lease)

    def allow_longer_than(self, start_within: float) -> None:
        self._longer_start = start_within * 2
        self._longer_until = time.monotonic() + _ALLOW_LONGER_FOR
        self.look_now()

    def uptime(self) -> float:
        """Never more than the executor's own figure."""
        return time.monotonic() - self._started_at

    def move(self, target: str | None, problem: str = "") -> None:
        self.target = target
        self.fail(self.connection, problem)
        self.problem = problem or self.problem
        self.look_now()

    def look_now(self) -> None:
        self._look_now.set()

    async def changed(self) -> None:
        """Waits until it comes up, goes down, or is found to be down still."""
        await self._changed.wait()

    def acknowledge(self, attempt_id: str) -> None:
        """Lets it forget an outcome, with the next heartbeat."""
        if not self._recorded:
            asyncio.get_running_loop().call_later(_GATHER_OUTCOMES_FOR, self.look_now)
        self._recorded.append(attempt_id)

    def fail(self, connection: Connection | None, problem: str) -> None:
        """Closes a connection that broke, so that nothing more reaches the executor by it."""
        if connection is not None and connection is self.connection:
            self.connection, self.down_since = None, time.monotonic()
            self._tasks.spawn(connection.close())
            self._set("down", problem)
            self.look_now()

    async def close(self) -> None:
        await self._tasks.close()
        if connection := self.connection:
            self.connection = None
            await connection.close()

    async def say_goodbye(self) -> None:
        """Frees the last outcomes."""
        await self._tasks.close()
        if self.connection:
            with suppress(Broken, TimeoutError):
                await asyncio.wait_for(self._beat(self.connection, last=True), 1)

    async def _keep_in_touch(self) -> None:
        beat_every = _BEAT_LOCAL_EVERY if self.address.startswith(LOCAL) else _BEAT_EVERY
        pause = _FIRST_PAUSE
        while True:
            self._look_now.clear()
            if connection := self.connection:
                try:
                    await self._beat(connection)
                except Broken as broken:
                    self.fail(connection, str(broken))
                pause = _FIRST_PAUSE
            else:
                await self._connect()
                self.tried.set()
                pause = min(pause * 2, _LONGEST_PAUSE)
            wait = beat_every if self.status == "up" else pause
            with suppress(TimeoutError):
                async with asyncio.timeout(min(wait, self._config.lease / 4)):
                    await self._look_now.wait()
            if self.connection is None:
                await asyncio.sleep(0.01)  # One that fails every call at once must not spin us.

    async def _connect(self) -> None:
        began, target = time.monotonic(), self.target
        if target is not None and (connection := self._open(target)):
            try:
                status = await self._introduce(connection)
                if target == self.target:
                    self.connection = connection
                    return self._set(status, "")
            except Broken as broken:
                self._set("down", str(broken))
            finally:
                if self.connection is not connection:
                    await connection.close()
        self.last_tried = began
        return self._tell()

    def _open(self, target: str) -> Connection | None:
        name, access = self.address.partition("@")[0], self._access
        options = [("grpc.default_authority", name)] if "@" in self.address else []
        try:
            channel = transport.open_channel(target, access.tls, access.insecure, options)
        except ValueError as error:  # Its TLS files have gone, or were given only to an old start.
            self._set("down", str(error))
            return None
        return Connection(channel, access.token)

    async def _introduce(self, connection: Connection) -> Status:
        described = await connection.describe(_ANSWER_WITHIN)
        try:
            self.kinds = {kind.name: messages.plugin_kind(kind) for kind in described.kinds}
        except ValueError as error:
            raise Broken(f"its description cannot be used: {error}") from None
        self.instance, self.capacity = described.instance_id, max(described.capacity, 1)
        try:
            return await self._beat(connection)
        finally:
            self.down_since = time.monotonic()  # Answered or not, that may have renewed its lease.

    async def _beat(self, connection: Connection, last: bool = False) -> Status:
        for attempt_id in list(self.to_cancel):
            await connection.call("Cancel", pb.CancelRequest(attempt_id=attempt_id), _ANSWER_WITHIN)
            self.to_cancel.discard(attempt_id)
        sent = self._recorded[:]
        more = not last and (self.status != "draining" or self.running > 0)
        request = pb.HeartbeatRequest(recorded_attempt_ids=sent, more_may_come=more)
        beat = await connection.call("Heartbeat", request, _ANSWER_WITHIN)
        if beat.instance_id != self.instance:
            raise Broken("it was restarted")
        del self._recorded[: len(sent)]
        if self._recorded:
            asyncio.get_running_loop().call_later(_GATHER_OUTCOMES_FOR, self.look_now)
        self._started_at = time.monotonic() - beat.uptime.ToMicroseconds() / 1e6
        self.last_heard = self._config.clock.now()
        status: Status = "draining" if beat.draining else "up"
        if connection is self.connection:
            self._set(status, "")
        return status

    def _set(self, status: Status, problem: str) -> None:
        if status != self.status or (problem != self.problem and self.last_heard is None):
            level = logging.WARNING if status == "down" else logging.INFO
            details = {"executor": self.address} | ({"problem": problem} if problem else {})
            logger.log(level, f"an executor is {status}", extra=details)
        changed = status != self.status
        self.status, self.problem = status, problem
        if changed:
            self._on_change()
            self._tell()

    def _tell(self) -> None:
        self._changed.set()
        self._changed.clear()
