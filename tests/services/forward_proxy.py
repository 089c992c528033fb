"""An HTTP proxy that takes every request to one server on loopback, whatever host it names."""

import asyncio
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace


async def _copy(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(2**16):
            writer.write(data)
    writer.close()


@asynccontextmanager
async def forward_proxy(target_port):
    """Gives its `url`, the `heads` of the requests that it saw, and a `refusal` to set."""
    proxy = SimpleNamespace(url="", heads=[], refusal=None)

    async def serve(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        proxy.heads.append(head.decode())
        if proxy.refusal:
            writer.write(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\n\r\n" % proxy.refusal)
            writer.close()
            return
        from_server, to_server = await asyncio.open_connection("127.0.0.1", target_port)
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            to_server.write(head)
        await asyncio.gather(_copy(reader, to_server), _copy(from_server, writer))

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    proxy.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield proxy
    finally:
        server.close()
