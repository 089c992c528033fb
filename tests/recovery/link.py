"""The network between two processes: one fixed address, with a far end that may move."""

import asyncio
from contextlib import asynccontextmanager, suppress


class Link:
    def __init__(self):
        self.address = ""
        self.target = None
        self.up = True
        # Says of each piece of an answer whether to cut the connection instead of passing it on.
        self.cuts_answer = lambda data: False
        self.cuts = 0
        self._writers = set()

    def cut(self):
        self.cuts += 1
        for writer in self._writers:
            writer.transport.abort()

    def go_down(self):
        self.up = False
        self.cut()

    async def _serve(self, from_near, to_near):
        writers = [to_near]
        with suppress(OSError):
            if self.target:
                from_far, to_far = await asyncio.open_connection(*self.target.split(":"))
                writers.append(to_far)
                self._writers.update(writers)
                await asyncio.gather(
                    self._pump(from_near, to_far, lambda data: False),
                    self._pump(from_far, to_near, lambda data: self.cuts_answer(data)),
                )
        for writer in writers:
            writer.transport.abort()
            self._writers.discard(writer)

    async def _pump(self, reader, writer, cuts):
        with suppress(OSError):
            while (data := await reader.read(2**16)) and self.up:
                if cuts(data):
                    self.cut()
                    break
                writer.write(data)
                await writer.drain()
        writer.close()


@asynccontextmanager
async def open_link():
    link = Link()
    server = await asyncio.start_server(link._serve, "127.0.0.1", 0)
    link.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield link
    finally:
        server.close()
        link.go_down()
