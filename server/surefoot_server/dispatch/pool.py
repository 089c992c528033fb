"""All the executors, as the engine sees them. `engine.ports.Executors` says what is promised."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass

from surefoot_server.dispatch import discovery, messages
from surefoot_server.dispatch.calls import Call
from surefoot_server.dispatch.config import Access, DispatchConfig
from surefoot_server.dispatch.peers import Peer
from surefoot_server.dispatch.queues import FairQueue
from surefoot_server.engine import ports
from surefoot_server.engine.ports import Assignment, KnownOutcome, Outcome, Recorder, Store
from surefoot_server.engine.state import Attempt, StepRecord, executor_key
from surefoot_server.flows.model import PluginKind
from surefoot_server.tasks import Tasks


@dataclass(eq=False, slots=True)
class Ticket:
    pool: "Pool"
    kind: str
    root: str
    on_change: Callable[[], None]
    peer: Peer | None = None

    @property
    def granted(self) -> bool:
        return self.peer is not None

    def assign(self, attempt: Attempt) -> None:
        peer = self.peer
        assert peer
        attempt.executor, attempt.instance = peer.address, peer.instance
        attempt.start_within, attempt.lease = peer.start_within, self.pool.config.lease
        attempt.start_before = round(peer.uptime() + peer.start_within, 3)

    def release(self) -> None:
        if self.peer:
            self.pool.release(self.peer)
        else:
            self.pool.queues[self.kind].remove(self.root, self)


@dataclass(frozen=True, slots=True)
class _LateCall:
    call: Call
    peer: Peer
    # How many late calls each executor has, which keeps one that is retired in the pool.
    awaited: Counter[Peer]

    async def outcome(self) -> Outcome:
        self.awaited[self.peer] += 1
        try:
            return await self.call.late_outcome()
        finally:
            self.awaited.subtract([self.peer])

    def stop(self) -> None:
        pass

    def acknowledge(self) -> None:
        self.call.acknowledge()


class Pool:
    def __init__(self, config: DispatchConfig, access: Access) -> None:
        self.config = config
        self.tasks = Tasks()
        self.peers: dict[str, Peer] = {}
        self.queues: defaultdict[str, FairQueue[Ticket]] = defaultdict(FairQueue)
        self.draining = False
        # Told each kind that a step wants and nobody serves.
        self.on_missing: Callable[[str], None] = lambda _: None
        self._access = access
        self._serving: dict[str, list[Peer]] = {}
        self._kinds: dict[str, PluginKind] = {}
        self._awaited: Counter[Peer] = Counter()
        self._newly_served: asyncio.Queue[str] = asyncio.Queue()
        self._drained = asyncio.Event()

    # For the engine

    def serves(self, kind: str) -> bool:
        if kind not in self._serving and not self.draining:
            self.on_missing(kind)
        return kind in self._serving

    async def newly_served(self) -> AsyncIterator[str]:
        for kind in list(self._serving):
            yield kind
        while True:
            yield await self._newly_served.get()

    def kinds(self) -> Mapping[str, PluginKind]:
        return self._kinds

    def queue(self, kind: str, flow: str, root: str, on_change: Callable[[], None]) -> Ticket:
        ticket, queue = Ticket(self, kind, root, on_change), self.queues[kind]
        if queue or (peer := self._take_room(kind)) is None:
            queue.add(root, ticket)
        else:
            ticket.peer = peer
        return ticket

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
        peer.running += 1
        return Call(self, peer, step, attempt, assignment, recorder)

    def late_call(self, step: StepRecord, attempt: Attempt, recorder: Recorder) -> ports.Call:
        peer = self._holder_of(attempt)
        if peer is None:
            return KnownOutcome(messages.restarted())
        return _LateCall(Call(self, peer, step, attempt, None, recorder), peer, self._awaited)

    def has_ended(self, attempt: Attempt) -> bool:
        return discovery.target(attempt.executor) is None and self._holder_of(attempt) is None

    # For the rest of the server

    @property
    def in_flight(self) -> int:
        return sum(peer.running for peer in self.peers.values())

    async def queued(self, store: Store) -> Counter[str]:
        """By kind, the steps that wait for an executor, whether it is busy or missing."""
        for_room = Counter({kind: len(queue) for kind, queue in self.queues.items()})
        prefix = executor_key("")
        unserved = await store.count_waiting(prefix)
        return for_room + Counter({key.removeprefix(prefix): it for key, it in unserved.items()})

    def add(self, address: str, access: Access | None = None) -> Peer:
        peer = self.peers.get(address)
        if peer is None:
            peer = Peer(address, access or self._access, self.config, self._survey)
            peer.target = discovery.target(address)
            self.peers[address] = peer
        elif peer.retired:
            peer.retired = False
            self._survey()
        return peer

    def retire(self, address: str) -> None:
        self.peers[address].retired = True
        self._survey()

    def remove_unneeded(self) -> None:
        for address, peer in list(self.peers.items()):
            if peer.retired and not (peer.running or self._awaited[peer]):
                self.tasks.spawn(self.peers.pop(address).close())

    def release(self, peer: Peer) -> None:
        peer.running -= 1
        if self.draining:
            self._drained.set()
        for kind in list(peer.kinds):  # Handing out can come back here.
            self._hand_out(kind)
        if len(peer.kinds) > 1:  # Its kinds take turns too.
            first = next(iter(peer.kinds))
            peer.kinds[first] = peer.kinds.pop(first)

    async def drain(self) -> None:
        """Starts no more attempts, and waits for those in flight."""
        self.draining = True
        self._survey()
        while self.in_flight:
            self._drained.clear()
            await self._drained.wait()

    async def close(self) -> None:
        await self.tasks.close()
        await asyncio.gather(*(peer.close() for peer in self.peers.values()))

    def _holder_of(self, attempt: Attempt) -> Peer | None:
        """None if the attempt went to a local executor that has ended."""
        peer = self.peers.get(attempt.executor)
        if peer and peer.instance == attempt.instance:
            return peer
        if discovery.target(attempt.executor) is None:
            return None
        for other in self.peers.values():
            if other.instance == attempt.instance:
                return other
        if peer is None:  # It is no longer one of ours, but may still hold the outcome.
            peer = self.add(attempt.executor)
            peer.retired = True
        return peer

    def _take_room(self, kind: str) -> Peer | None:
        peers = self._serving.get(kind)
        if not peers:
            return None
        peer = peers[0] if len(peers) == 1 else max(peers, key=lambda peer: peer.room)
        if peer.room <= 0:
            return None
        assert peer.connection
        if not peer.connection.ready:  # An attempt committed to it now could only be lost.
            peer.fail(peer.connection, "the connection broke")
            return self._take_room(kind)
        peers.remove(peer)
        peers.append(peer)  # Equals take turns.
        peer.running += 1
        return peer

    def _hand_out(self, kind: str) -> None:
        queue = self.queues[kind]
        while queue and (peer := self._take_room(kind)):
            if not queue:  # A survey in between has emptied it.
                return self.release(peer)
            ticket = queue.take()
            ticket.peer = peer
            ticket.on_change()
        return None

    def _survey(self) -> None:
        """Works out again who serves what."""
        before, self._serving = self._serving, {}
        # A name with an IPv4 and an IPv6 address is still one executor.
        usable = {p.instance: p for p in self.peers.values() if p.status == "up" and not p.retired}
        for peer in () if self.draining else usable.values():
            self._kinds.update(peer.kinds)
            for kind in peer.kinds:
                self._serving.setdefault(kind, []).append(peer)
        for kind in before.keys() - self._serving.keys():
            for ticket in self.queues[kind].all():
                ticket.on_change()
        for kind in list(self._serving):
            self._hand_out(kind)
            if kind not in before:
                self._newly_served.put_nowait(kind)
