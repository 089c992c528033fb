"""Which step gets a place on which executor.

A route is a kind, or a kind with a tag (`engine.state.route_of`). Each has a queue.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from surefoot_server.dispatch.peers import Peer
from surefoot_server.dispatch.queues import FairQueue
from surefoot_server.engine.state import Attempt
from surefoot_server.flows.model import PluginKind

# A flow takes another place only while it holds fewer than this many for each that is free. So one
# flow can fill eight ninths of the places, a second eight ninths of the rest, and so on.
_HELD_PER_FREE = 8


@dataclass(eq=False, slots=True)
class Ticket:
    allocator: "Allocator"
    route: str
    flow: str
    root: str
    on_change: Callable[[], None]
    peer: Peer | None = None

    @property
    def granted(self) -> bool:
        return self.peer is not None

    def assign(self, attempt: Attempt) -> None:
        assert self.peer
        self.peer.assign(attempt)

    def release(self) -> None:
        if self.peer:
            self.allocator.release(self.peer, self.flow)
        else:
            self.allocator.queues[self.route].remove(self.flow, self.root, self)


class Allocator:
    def __init__(self, peers: Mapping[str, Peer]) -> None:
        self.queues: defaultdict[str, FairQueue[Ticket]] = defaultdict(FairQueue)
        self.serving: dict[str, list[Peer]] = {}
        self.kinds: dict[str, PluginKind] = {}
        self.newly_served: asyncio.Queue[str] = asyncio.Queue()
        self.draining = False
        self._peers = peers
        self._released = asyncio.Event()

    @property
    def in_flight(self) -> int:
        return sum(peer.running for peer in self._peers.values())

    def queue(self, route: str, flow: str, root: str, on_change: Callable[[], None]) -> Ticket:
        ticket = Ticket(self, route, flow, root, on_change)
        self._fail_broken(route)
        if self._may_take(route, flow):  # Those that wait may take none, so it passes nobody.
            self._grant(ticket)
        else:
            self.queues[route].add(flow, root, ticket)
            for peer in self.serving.get(route, ()):
                if peer.used_by_others:
                    peer.beat_soon()
        return ticket

    def occupy(self, peer: Peer, flow: str) -> None:
        peer.running += 1
        peer.running_by_flow[flow] = peer.running_by_flow.get(flow, 0) + 1

    def release(self, peer: Peer, flow: str) -> None:
        peer.running -= 1
        if (left := peer.running_by_flow.pop(flow) - 1) > 0:
            peer.running_by_flow[flow] = left
        if self.draining:
            self._released.set()
        routes = peer.routes
        if len(routes) > 1:  # Its routes take turns too.
            peer.routes = (*routes[1:], routes[0])
        for route in routes:
            self._hand_out(route)

    async def drain(self) -> None:
        """Gives no more places, and waits until all are free."""
        self.draining = True
        self.refresh()
        while self.in_flight:
            self._released.clear()
            await self._released.wait()

    def waiting_for(self, peer: Peer) -> int:
        return sum(len(self.queues.get(route, ())) for route in peer.routes)

    def refresh(self) -> None:
        """Works out again who serves what."""
        before, self.serving = self.serving, {}
        # A name with an IPv4 and an IPv6 address is still one executor.
        usable = {p.instance: p for p in self._peers.values() if p.status == "up" and not p.retired}
        for peer in () if self.draining else usable.values():
            self.kinds.update(peer.kinds)
            for route in peer.routes:
                self.serving.setdefault(route, []).append(peer)
        for route in before.keys() - self.serving.keys():
            for ticket in self.queues[route].all():
                ticket.on_change()
        for route in list(self.serving):
            self._hand_out(route)
            if route not in before:
                self.newly_served.put_nowait(route)

    def _hand_out(self, route: str) -> None:
        queue = self.queues[route]
        if queue:
            self._fail_broken(route)
        while queue and any(peer.room for peer in self.serving.get(route, ())):
            flow = next((flow for flow in queue.flows() if self._may_take(route, flow)), None)
            if flow is None:
                return
            ticket = queue.take(flow)
            self._grant(ticket)
            ticket.on_change()

    def _may_take(self, route: str, flow: str) -> bool:
        held = free = capacity = 0
        for peer in self.serving.get(route, ()):
            held += peer.running_by_flow.get(flow, 0)
            free += peer.room
            capacity += peer.capacity
        return held < min(_HELD_PER_FREE * free, max(capacity - 1, 1))

    def _grant(self, ticket: Ticket) -> None:
        peers = self.serving[ticket.route]
        ticket.peer = peer = peers[0] if len(peers) == 1 else max(peers, key=lambda it: it.room)
        peers.remove(peer)
        peers.append(peer)  # Equals take turns.
        self.occupy(peer, ticket.flow)

    def _fail_broken(self, route: str) -> None:
        """An attempt committed to an executor whose connection has broken could only be lost."""
        for peer in list(self.serving.get(route, ())):
            if peer.connection and not peer.connection.ready:
                peer.fail(peer.connection, "the connection broke")
