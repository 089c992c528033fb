"""Accepts a bounded number of HTTP connections, so that runs always have descriptors left.

Further ones wait in the system's backlog. Meanwhile, those that are open are not kept alive.
"""

import asyncio
import errno
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from surefoot_server.tasks import Tasks

_BACKLOG = 4096
_LOOK_FOR_ROOM_EVERY = 0.02
_CROWDED_FOR = 1.0
# While it is crowded, a connection that has asked nothing for this long is closed.
_IDLE_FOR = 2.0


@dataclass(slots=True)
class _Connection:
    socket: socket.socket
    # None during a request.
    idle_since: float | None


class Listener:
    def __init__(self, most_connections: int, tls: ssl.SSLContext | None) -> None:
        self._most = most_connections
        self._tls = tls
        self._listening: list[socket.socket] = []
        # By descriptor. Some may have been closed since.
        self._connections: dict[int, _Connection] = {}
        self._crowded_until = 0.0
        self._tasks = Tasks()

    def listen(self, host: str, port: int, new_protocol: Callable[[], asyncio.Protocol]) -> int:
        """Listens on every address of the host that this machine has. Returns the real port."""
        failure = OSError()
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        for family, *_, place in dict.fromkeys(found):
            try:
                address = (place[0], port, *place[2:])
                listening = socket.create_server(address, family=family, backlog=_BACKLOG)
            except OSError as error:
                if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                    raise
                failure = error
                continue
            self._listening.append(listening)
            listening.setblocking(False)
            port = listening.getsockname()[1]
            self._tasks.supervise("http", partial(self._accept, listening, new_protocol))
        if not self._listening:
            raise failure
        return port

    async def close(self) -> None:
        await self._tasks.close()
        for listening in self._listening:
            listening.close()

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        used = request.get_extra_info("socket")
        connection = self._connections.get(used.fileno()) if used else None
        if connection is None:  # The sender has hung up.
            return await handler(request)
        connection.idle_since = None
        try:
            response = await handler(request)
        finally:
            connection.idle_since = time.monotonic()
        if time.monotonic() < self._crowded_until:
            response.force_close()
        return response

    async def _accept(
        self, listening: socket.socket, new_protocol: Callable[[], asyncio.Protocol]
    ) -> None:
        loop = asyncio.get_running_loop()
        while True:
            while len(self._connections) >= self._most and not self._make_room():
                await asyncio.sleep(_LOOK_FOR_ROOM_EVERY)
            try:
                accepted, _ = listening.accept()
            except BlockingIOError:
                await _readable(loop, listening)
            except OSError:  # It is out of descriptors all the same, or the sender has gone.
                await asyncio.sleep(_LOOK_FOR_ROOM_EVERY)
            else:
                self._connections[accepted.fileno()] = _Connection(accepted, time.monotonic())
                self._tasks.spawn(self._serve(accepted, new_protocol))

    async def _serve(
        self, accepted: socket.socket, new_protocol: Callable[[], asyncio.Protocol]
    ) -> None:
        loop = asyncio.get_running_loop()
        try:
            await loop.connect_accepted_socket(new_protocol, accepted, ssl=self._tls)
        except OSError:  # The TLS handshake failed.
            accepted.close()

    def _make_room(self) -> bool:
        self._connections = {
            descriptor: connection
            for descriptor, connection in self._connections.items()
            if connection.socket.fileno() >= 0
        }
        if len(self._connections) < self._most:
            return True
        now = time.monotonic()
        self._crowded_until = now + _CROWDED_FOR
        for connection in self._connections.values():
            if connection.idle_since is not None and now - connection.idle_since > _IDLE_FOR:
                with suppress(OSError):
                    connection.socket.shutdown(socket.SHUT_RDWR)
        return False


async def _readable(loop: asyncio.AbstractEventLoop, listening: socket.socket) -> None:
    ready = asyncio.Event()
    loop.add_reader(listening, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(listening)
