"""All the executors, as the engine sees them. `engine.world.Executors` says what is promised."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from surefoot_server.dispatch import discovery, messages
from surefoot_server.dispatch.calls import Call
from surefoot_server.dispatch.peers import Peer
from surefoot_server.dispatch.queues import FairQueue
from surefoot_server.dispatch.terms import Access, Terms
from surefoot_server.engine import world
from surefoot_server.engine.records import Attempt, StepRecord
from surefoot_server.engine.world import Assignment, LogLine, Outcome
from surefoot_server.flows.model import PluginKind
from surefoot_server.store.history import History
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
        attempt.start_within, attempt.lease = peer.start_within, self.pool.terms.lease
        attempt.start_before = round(peer.uptime() + peer.start_within, 3)

    def release(self) -> None:
        if self.peer:
            self.pool.release(self.peer)
        else:
            self.pool.queues[self.kind].remove(self.root, self)


@dataclass(frozen=True, slots=True)
class _Settled:
    """A call whose outcome is plain without asking."""

    known: Outcome

    async def outcome(self) -> Outcome:
        return self.known

    def stop(self) -> None:
        pass


class Pool:
    def __init__(self, terms: Terms, access: Access) -> None:
        self.terms = terms
        self.tasks = Tasks()
        self.peers: dict[str, Peer] = {}
        self.queues: defaultdict[str, FairQueue[Ticket]] = defaultdict(FairQueue)
        self.on_serving: Callable[[str], None] = lambda _: None
        # Told each kind that a step wants and nobody serves.
        self.on_missing: Callable[[str], None] = lambda _: None
        self._access = access
        self._serving: dict[str, list[Peer]] = {}
        self._kinds: dict[str, PluginKind] = {}
        self._awaited: Counter[Peer] = Counter()
        self._draining = False
        self._drained = asyncio.Event()

    # For the engine

    def serves(self, kind: str) -> bool:
        if kind not in self._serving:
            self.on_missing(kind)
        return kind in self._serving

    def kinds(self) -> Mapping[str, PluginKind]:
        return self._kinds

    def queue(self, kind: str, root: str, on_change: Callable[[], None]) -> Ticket:
        ticket, queue = Ticket(self, kind, root, on_change), self.queues[kind]
        if queue or (peer := self._take_room(kind)) is None:
            queue.add(root, ticket)
        else:
            ticket.peer = peer
        return ticket

    def call(
        self,
        step: StepRecord,
        attempt: Attempt,
        assignment: Assignment,
        on_log: Callable[[Sequence[LogLine]], None],
    ) -> world.Call:
        peer = self._holder_of(attempt)
        if peer is None:
            return _Settled(messages.restarted())
        peer.running += 1
        return Call(self, peer, step, attempt, assignment, on_log)

    async def late_outcome(self, step: StepRecord, attempt: Attempt) -> Outcome:
        peer = self._holder_of(attempt)
        if peer is None:
            return messages.restarted()
        self._awaited[peer] += 1
        try:
            nothing = Assignment("", "", "", "", {})
            return await Call(self, peer, step, attempt, nothing, lambda _: None).late_outcome()
        finally:
            self._awaited -= Counter([peer])

    # For the rest of the server

    @property
    def in_flight(self) -> int:
        return sum(peer.running for peer in self.peers.values())

    def queued(self) -> Counter[str]:
        """By kind, the steps that wait for an executor, whether it is busy or missing."""
        for_room = Counter({kind: len(queue) for kind, queue in self.queues.items()})
        return for_room + Counter(History(self.terms.store.database).count_unserved())

    def add(self, address: str, access: Access | None = None) -> Peer:
        peer = self.peers.get(address)
        if peer is None:
            peer = Peer(address, access or self._access, self.terms, self._survey)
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
            if peer.retired and not (peer.running or peer in self._awaited):
                self.tasks.spawn(self.peers.pop(address).close())

    def release(self, peer: Peer) -> None:
        peer.running -= 1
        if self._draining:
            self._drained.set()
        for kind in list(peer.kinds):  # Handing out can come back here.
            self._hand_out(kind)
        if len(peer.kinds) > 1:  # Its kinds take turns too.
            first = next(iter(peer.kinds))
            peer.kinds[first] = peer.kinds.pop(first)

    async def drain(self) -> None:
        """Starts no more attempts, and waits for those in flight."""
        self._draining = True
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
        if self._draining or not peers:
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
        for peer in usable.values():
            self._kinds.update(peer.kinds)
            for kind in peer.kinds:
                self._serving.setdefault(kind, []).append(peer)
        for kind in before.keys() - self._serving.keys():
            for ticket in self.queues[kind].all():
                ticket.on_change()
        for kind in list(self._serving):
            self._hand_out(kind)
            if kind not in before:
                self.on_serving(kind)
