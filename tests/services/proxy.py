"""A TCP proxy on loopback that breaks connections at a chosen point."""

import asyncio
from contextlib import asynccontextmanager, suppress


class Proxy:
    """Each fault waits for a client to send `marker`, and happens once."""

    def __init__(self, target_port):
        self.port = 0
        self.connections = 0
        self.sent = bytearray()  # All that reached the server.
        self.tripped = asyncio.Event()
        self._target_port = target_port
        self._fault = None
        self._writers = set()

    def cut_before(self, marker):
        """The server never sees the marker."""
        self._fault = (marker, "before")

    def cut_after(self, marker):
        """The server gets the marker and answers, but the client never sees the answer."""
        self._fault = (marker, "cut")

    def stall_after(self, marker):
        """As `cut_after`, but the connection stays open and silent."""
        self._fault = (marker, "stall")

    def cut_all(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, from_client, to_client):
        self.connections += 1
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target_port)
        self._writers |= {to_client, to_server}
        fault = None

        async def requests():
            nonlocal fault
            while data := await from_client.read(2**16):
                if self._fault and self._fault[0] in data:
                    fault, self._fault = self._fault[1], None
                    if fault == "before":
                        self.tripped.set()
                        return
                self.sent += data
                to_server.write(data)
                await to_server.drain()

        async def answers():
            while data := await from_server.read(2**16):
                if fault:
                    self.tripped.set()
                if fault == "cut":
                    return
                if fault is None:
                    to_client.write(data)
                    await to_client.drain()

        async def until_end(pump):
            with suppress(ConnectionError):
                await pump()
            to_client.close()
            to_server.close()

        await asyncio.gather(until_end(requests), until_end(answers))
        self._writers -= {to_client, to_server}


@asynccontextmanager
async def proxy_to(port):
    proxy = Proxy(port)
    server = await asyncio.start_server(proxy._serve, "127.0.0.1", 0)
    proxy.port = server.sockets[0].getsockname()[1]
    try:
        yield proxy
    finally:
        server.close()
        proxy.cut_all()
