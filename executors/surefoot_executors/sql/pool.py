"""Idle connections, kept for the next step that names the same database."""

import asyncio
from weakref import WeakValueDictionary

from surefoot_executors.sql.connection import Connection

MAX_CONNECTIONS = 32
IDLE_SECONDS = 60


class Pool:
    """Used from the event loop alone."""

    def __init__(self, url: str, driver: type[Connection]) -> None:
        self.url = url
        self.driver = driver
        self.slots = asyncio.Semaphore(MAX_CONNECTIONS)
        self._idle: dict[Connection, asyncio.TimerHandle] = {}

    def take(self) -> Connection | None:
        if not self._idle:
            return None
        connection, expiry = self._idle.popitem()
        expiry.cancel()
        return connection

    def keep(self, connection: Connection) -> None:
        loop = asyncio.get_running_loop()
        self._idle[connection] = loop.call_later(IDLE_SECONDS, self._expire, connection)

    def close(self) -> None:
        while connection := self.take():
            connection.close()

    def _expire(self, connection: Connection) -> None:
        del self._idle[connection]
        connection.close()


# A pool lasts while a step uses it, or the timer of an idle connection refers to it.
_pools: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], Pool] = WeakValueDictionary()


def pool_for(url: str, driver: type[Connection]) -> Pool:
    key = asyncio.get_running_loop(), url
    return _pools.get(key) or _pools.setdefault(key, Pool(url, driver))


async def close_pools() -> None:
    for (loop, _), pool in list(_pools.items()):
        if loop is asyncio.get_running_loop():
            pool.close()
