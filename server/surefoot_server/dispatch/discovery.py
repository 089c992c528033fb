"""Keeps the pool in step with DNS. A name stands for all of its addresses, which come and go."""

import asyncio
import ipaddress
import socket
from collections.abc import Sequence
from contextlib import suppress

from surefoot import transport
from surefoot_server.dispatch.pool import Pool

_LOOK_UP_EVERY = 5.0
_FIRST_WAIT = 1.0


async def join(pool: Pool, addresses: Sequence[str]) -> None:
    """Gives the executors a moment to say what they serve, and then follows DNS for good."""
    known: dict[str, set[str]] = {address: set() for address in addresses}
    with suppress(TimeoutError):
        async with asyncio.timeout(_FIRST_WAIT):
            await _refresh(pool, known)
            await asyncio.gather(*(peer.first_try_ended.wait() for peer in pool.peers.values()))

    async def follow() -> None:
        while True:
            await asyncio.sleep(_LOOK_UP_EVERY)
            await _refresh(pool, known)

    if addresses:
        pool.tasks.supervise("discovery", follow)


async def _refresh(pool: Pool, known: dict[str, set[str]]) -> None:
    for address, found in zip(known, await asyncio.gather(*map(_look_up, known)), strict=True):
        # If the look-up fails, the heartbeat still tells which are up.
        found = found or known[address] or {address}
        for gone in known[address] - found:
            pool.retire(gone)
        for each in sorted(found):
            pool.add(each)
        known[address] = found
    pool.remove_unneeded()


async def _look_up(address: str) -> set[str]:
    host, _, port = address.rpartition(":")
    if transport.is_loopback(address) or _is_ip(host):
        return {address}
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return set()
    return {f"{address}@{place[0]}" for *_, place in found}


def _is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True
