"""All the executors, as the engine sees them. `engine.ports.Executors` says what is promised."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from functools import partial

from surefoot_server.dispatch import addresses, messages
from surefoot_server.dispatch.allocation import Allocator, Ticket
from surefoot_server.dispatch.calls import Call, CallServices, LateCall
from surefoot_server.dispatch.config import Access, DispatchConfig
from surefoot_server.dispatch.large_outputs import LargeOutputs
from surefoot_server.dispatch.peers import Peer
from surefoot_server.engine import ports
from surefoot_server.engine.ports import Assignment, KnownOutcome, Recorder, Store
from surefoot_server.engine.state import Attempt, StepRecord, executor_key
from surefoot_server.flows.model import PluginKind
from surefoot_server.tasks import Tasks


class Pool:
    def __init__(self, config: DispatchConfig, access: Access) -> None:
        self.config = config
        self.tasks = Tasks()
        self.peers: dict[str, Peer] = {}
        self._allocator = Allocator(self.peers)
        self.queues = self._allocator.queues
        self.started_on_demand: set[str] = set()
        self._access = access
        self._services = CallServices(config, self.tasks, LargeOutputs(self.tasks))
        self._missed: set[str] = set()
        self._newly_missed: asyncio.Queue[str] = asyncio.Queue()

    # For the engine

    @property
    def draining(self) -> bool:
        return self._allocator.draining

    def serves(self, route: str) -> bool:
        if route in self._allocator.serving:
            return True
        if not (self.draining or route in self._missed):
            self._missed.add(route)
            self._newly_missed.put_nowait(route)
        return False

    def starts(self, route: str) -> bool:
        return route in self.started_on_demand

    async def newly_served(self) -> AsyncIterator[str]:
        for route in list(self._allocator.serving):
            yield route
        while True:
            yield await self._allocator.newly_served.get()

    def kinds(self) -> Mapping[str, PluginKind]:
        return self._allocator.kinds

    def queue(self, route: str, flow: str, root: str, on_change: Callable[[], None]) -> Ticket:
        return self._allocator.queue(route, flow, root, on_change)

    def call(
        self,
        flow: str,
        step: StepRecord,
        attempt: Attempt,
        assignment: Assignment,
        recorder: Recorder,
    ) -> ports.Call:
        peer = self._holder_of(attempt)
        if peer is None:
            return KnownOutcome(messages.restarted())
        self._allocator.occupy(peer, flow)
        release = partial(self._allocator.release, peer, flow)
        return Call(self._services, peer, step, attempt, assignment, recorder, release)

    def late_call(self, step: StepRecord, attempt: Attempt, recorder: Recorder) -> ports.Call:
        peer = self._holder_of(attempt)
        if peer is None:
            return KnownOutcome(messages.restarted())
        return LateCall(self._services, peer, step, attempt, None, recorder, lambda: None)

    def has_ended(self, attempt: Attempt) -> bool:
        return addresses.is_local(attempt.executor) and self._holder_of(attempt) is None

    # For the rest of the server

    @property
    def in_flight(self) -> int:
        return self._allocator.in_flight

    async def next_missing(self) -> str:
        """A route that a step wanted and nobody served. Each is given once."""
        return await self._newly_missed.get()

    async def queued(self, store: Store) -> Counter[str]:
        """By route, the steps that wait for an executor, whether it is busy or missing."""
        for_room = Counter({route: len(queue) for route, queue in self.queues.items()})
        prefix = executor_key("")
        unserved = await store.count_waiting(prefix)
        return for_room + Counter({key.removeprefix(prefix): it for key, it in unserved.items()})

    def add(self, address: str, access: Access | None = None) -> Peer:
        peer = self.peers.get(address)
        if peer is None:
            peer = Peer(address, access or self._access, self.config, self._allocator)
            self.peers[address] = peer
        elif peer.retired:
            peer.retired = False
            self._allocator.refresh()
        return peer

    def retire(self, address: str) -> None:
        self.peers[address].retired = True
        self._allocator.refresh()

    def remove(self, address: str) -> None:
        self.tasks.spawn(self.peers.pop(address).close())

    def remove_unneeded(self) -> None:
        """Local executors are not among them, since only their supervisor knows when they end."""
        for address, peer in list(self.peers.items()):
            if peer.retired and not (peer.running or peer.late_calls or peer.is_local):
                self.remove(address)

    async def drain(self) -> None:
        """Starts no more attempts, and waits for those in flight."""
        await self._allocator.drain()

    def busy_peers(self) -> list[Peer]:
        return [peer for peer in self.peers.values() if peer.running]

    async def say_goodbye(self, unfinished: Collection[Peer]) -> None:
        """The `unfinished` had attempts in flight, which the next orchestrator will send again."""
        peers = list(self.peers.values())
        await asyncio.gather(*(peer.say_goodbye(peer in unfinished) for peer in peers))

    async def close(self) -> None:
        await self.tasks.close()
        await asyncio.gather(*(peer.close() for peer in self.peers.values()))

    def _holder_of(self, attempt: Attempt) -> Peer | None:
        """None if the attempt went to a local executor that has ended."""
        peer = self.peers.get(attempt.executor)
        if peer and peer.instance == attempt.instance:
            return peer
        for other in self.peers.values():
            if other.instance == attempt.instance:
                return other
        if addresses.is_local(attempt.executor):
            return None
        if peer is None:  # It is no longer one of ours, but may still hold the outcome.
            peer = self.add(attempt.executor)
            peer.retired = True
        return peer
