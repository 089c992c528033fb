"""One executor: the connection to it, and the heartbeat that says whether it is up."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Literal, Protocol, TypeAlias

from surefoot import transport
from surefoot.v1 import executor_pb2 as pb
from surefoot_server.dispatch import addresses, messages
from surefoot_server.dispatch.config import Access, DispatchConfig
from surefoot_server.dispatch.connections import Broken, Connection
from surefoot_server.engine.state import Attempt, route_of
from surefoot_server.flows.model import PluginKind
from surefoot_server.tasks import Tasks

logger = logging.getLogger(__name__)

Status: TypeAlias = Literal["up", "draining", "down"]

_BEAT_EVERY = 2.0
# Its supervisor sees a local executor end, so an idle server need hardly wake for it.
_BEAT_LOCAL_EVERY = 15.0
# Soon enough to free outcomes and to hear of room, and late enough to serve many at once.
_BEAT_SOON = 0.2
_ANSWER_WITHIN = 5.0
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0
_START_WITHIN = 5.0
_ALLOW_LONGER_FOR = 60.0
_NOT_SHAREABLE = (
    "it cannot be shared by the nodes of a cluster, since it keeps one lease for all: "
    "upgrade it, or see `shareable` in the executor contract"
)


class Demand(Protocol):
    """The steps that want executors, as a peer sees them."""

    def waiting_for(self, peer: "Peer") -> int: ...
    def refresh(self) -> None:
        """A peer's status or its room has changed."""


class Peer:
    def __init__(
        self, address: str, access: Access, config: DispatchConfig, demand: Demand
    ) -> None:
        # What attempts and people know it by, and where it listens now.
        self.address = address
        self.target = addresses.target(address)
        self.is_local = addresses.is_local(address)
        self.status: Status = "down"
        self.problem = "not reached yet"
        # It gets no new attempts, and is kept only for those that it has.
        self.retired = False
        self.instance = ""
        # Earlier instances whose processes were seen to end.
        self.ended_instances: set[str] = set()
        self.capacity = 0
        self.shareable = False
        self.kinds: dict[str, PluginKind] = {}
        self.tags: tuple[str, ...] = ()
        self.routes: tuple[str, ...] = ()
        # This orchestrator's attempts in flight, and the places that it must leave to others.
        self.running = 0
        self.running_by_flow: dict[str, int] = {}
        self.used_by_others = 0
        self.late_calls = 0
        self.last_heard: float | None = None
        self.connection: Connection | None = None
        # By `time.monotonic`: since when nothing has reached it, and the start of the last try.
        self.down_since = self.last_tried = time.monotonic()
        # Attempts that were given up on, to be stopped should it come back.
        self.to_cancel: set[str] = set()
        self.first_try_ended = asyncio.Event()

        self._access = access
        self._config = config
        self._demand = demand
        self._shortest_lease = config.lease
        self._beat_timer: asyncio.TimerHandle | None = None
        self._started_at = 0.0
        self._longer_start = self._longer_until = 0.0
        self._recorded: list[str] = []
        self._changed = asyncio.Event()
        self._beat_due = asyncio.Event()
        self._tasks = Tasks()
        self._tasks.supervise("heartbeat", self._send_heartbeats)

    @property
    def room(self) -> int:
        return max(self.capacity - self.used_by_others - self.running, 0)

    def assign(self, attempt: Attempt) -> None:
        """Writes into the attempt that it goes here, and how long it may take to arrive."""
        now, lease = time.monotonic(), self._config.lease
        longer = self._longer_start if now < self._longer_until else 0
        attempt.executor, attempt.instance, attempt.lease = self.address, self.instance, lease
        attempt.start_within = min(max(_START_WITHIN, longer), lease)
        # `_started_at` is never too early, so this is never past the executor's own figure.
        attempt.start_before = round(now - self._started_at + attempt.start_within, 3)

    def keep_lease_of(self, attempt: Attempt) -> None:
        """An orchestrator with a shorter lease than ours may have begun it."""
        if attempt.lease < self._shortest_lease:
            self._shortest_lease = attempt.lease
            self.beat_now()

    def found_full(self) -> None:
        """Other orchestrators have taken its room since the last heartbeat."""
        self.used_by_others = self.capacity
        self.beat_soon()

    def allow_longer_than(self, start_within: float) -> None:
        self._longer_start = start_within * 2
        self._longer_until = time.monotonic() + _ALLOW_LONGER_FOR
        self.beat_now()

    def move(self, target: str | None, problem: str = "") -> None:
        self.target = target
        self.fail(self.connection, problem)
        self.problem = problem or self.problem
        self.beat_now()

    def end(self, problem: str) -> None:
        """Its process has ended, and with it all that it knew."""
        self.ended_instances.add(self.instance)
        self.move(None, problem)
        self.instance = ""
        self._wake_waiters()

    def beat_now(self) -> None:
        self._beat_due.set()

    def beat_soon(self) -> None:
        if self._beat_timer is None:
            self._beat_timer = asyncio.get_running_loop().call_later(_BEAT_SOON, self.beat_now)

    async def changed(self) -> None:
        """Waits until it comes up, goes down, or is found to be down still."""
        await self._changed.wait()

    def acknowledge(self, attempt_id: str) -> None:
        """Lets it forget an outcome, with the next heartbeat."""
        self._recorded.append(attempt_id)
        self.beat_soon()

    def fail(self, connection: Connection | None, problem: str) -> None:
        """Closes a connection that broke, so that nothing more reaches the executor by it."""
        if connection is not None and connection is self.connection:
            self.connection, self.down_since = None, time.monotonic()
            self._tasks.spawn(connection.close())
            self._set("down", problem)
            self.beat_now()

    async def close(self) -> None:
        await self._tasks.close()
        if connection := self.connection:
            self.connection = None
            await connection.close()

    async def say_goodbye(self, more_may_come: bool) -> None:
        """Frees the last outcomes."""
        await self._tasks.close()
        if self.connection:
            with suppress(Broken, TimeoutError):
                async with asyncio.timeout(1):
                    await self._beat(self.connection, more_may_come)

    async def _send_heartbeats(self) -> None:
        beat_every = _BEAT_LOCAL_EVERY if self.is_local else _BEAT_EVERY
        pause = _FIRST_PAUSE
        while True:
            self._beat_due.clear()
            if self._beat_timer:
                self._beat_timer.cancel()
                self._beat_timer = None
            if connection := self.connection:
                try:
                    await self._beat(connection)
                except Broken as broken:
                    self.fail(connection, str(broken))
                pause = _FIRST_PAUSE
            else:
                await self._connect()
                self.first_try_ended.set()
                pause = min(pause * 2, _LONGEST_PAUSE)
            is_settled = self.status == "up" or (self.retired and self.connection)
            wait = beat_every if is_settled else pause
            with suppress(TimeoutError):
                async with asyncio.timeout(min(wait, self._shortest_lease / 4)):
                    await self._beat_due.wait()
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
        return self._wake_waiters()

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
        self.shareable, self.tags = described.shareable, tuple(dict.fromkeys(described.tags))
        self.routes = tuple(route_of(kind, tag) for kind in self.kinds for tag in ("", *self.tags))
        if self._config.shared and not self.shareable:  # Before a heartbeat renews its one lease.
            raise Broken(_NOT_SHAREABLE)
        try:
            return await self._beat(connection)
        finally:
            self.down_since = time.monotonic()  # Answered or not, that may have renewed its lease.

    async def _beat(self, connection: Connection, more_may_come: bool | None = None) -> Status:
        for attempt_id in list(self.to_cancel):
            await connection.call("Cancel", pb.CancelRequest(attempt_id=attempt_id), _ANSWER_WITHIN)
            self.to_cancel.discard(attempt_id)
        sent = self._recorded[:]
        if more_may_come is None:
            more_may_come = self.status != "draining" or self.running > 0
        request = pb.HeartbeatRequest(
            orchestrator_id=self._config.orchestrator_id,
            recorded_attempt_ids=sent,
            more_may_come=more_may_come,
            places_wanted=self.running + self._demand.waiting_for(self),
        )
        beat = await connection.call("Heartbeat", request, _ANSWER_WITHIN)
        if beat.instance_id != self.instance:
            raise Broken("it was restarted")
        del self._recorded[: len(sent)]
        self._started_at = time.monotonic() - beat.uptime.ToMicroseconds() / 1e6
        self.last_heard = self._config.clock.now()
        status: Status = "draining" if beat.draining else "up"
        used_before, self.used_by_others = self.used_by_others, beat.used_by_others
        if connection is self.connection:
            self._set(status, "")
            if self.used_by_others < used_before:
                self._demand.refresh()
        if self.used_by_others and self._demand.waiting_for(self):
            self.beat_soon()
        return status

    def _set(self, status: Status, problem: str) -> None:
        if status != self.status or (problem != self.problem and self.last_heard is None):
            is_expected = status != "down" or (self.is_local and self.retired)
            level = logging.INFO if is_expected else logging.WARNING
            details = {"executor": self.address} | ({"problem": problem} if problem else {})
            logger.log(level, f"an executor is {status}", extra=details)
        changed = status != self.status
        self.status, self.problem = status, problem
        if changed:
            self._demand.refresh()
            self._wake_waiters()

    def _wake_waiters(self) -> None:
        self._changed.set()
        self._changed.clear()
