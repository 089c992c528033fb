"""Executors' addresses. A DNS name stands for all of its addresses, which may come and go.

An executor is known as `HOST:PORT`, as `NAME:PORT@IP`, or as `local:KIND`.
"""

import asyncio
import ipaddress
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from surefoot import transport
from surefoot_server.dispatch.config import Access

if TYPE_CHECKING:
    from surefoot_server.dispatch.pool import Pool

LOCAL = "local:"
_LOOK_UP_EVERY = 5.0
_FIRST_WAIT = 1.0


def target(address: str) -> str | None:
    """Where to connect. None for a local executor, which says where it listens when it starts."""
    name, _, ip = address.partition("@")
    if not ip:
        return None if address.startswith(LOCAL) else address
    port = name.rpartition(":")[2]
    return f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"


def check(address: str, access: Access) -> None:
    """Raises ValueError for an address that could never be used."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16) or {"/", "@"} & set(host):
        raise ValueError(f"{address!r} is no executor's address: write HOST:PORT")
    if not access.token:
        raise ValueError("set SUREFOOT_EXECUTOR_TOKEN to the token that the executors were given")
    if access.tls:
        access.tls.channel_credentials()
    elif not (access.insecure or transport.is_loopback(address)):
        raise ValueError(
            f"refusing to send the executor token to {address} without TLS: "
            "give --executor-tls-ca, or --insecure on a network that you trust"
        )


async def join(pool: "Pool", addresses: Sequence[str]) -> None:
    """Gives the executors a moment to say what they serve, and then follows DNS for good."""
    known: dict[str, set[str]] = {address: set() for address in addresses}
    with suppress(TimeoutError):
        async with asyncio.timeout(_FIRST_WAIT):
            await _refresh(pool, known)
            await asyncio.gather(*(peer.tried.wait() for peer in pool.peers.values()))

    async def follow() -> None:
        while True:
            await asyncio.sleep(_LOOK_UP_EVERY)
            await _refresh(pool, known)

    if addresses:
        pool.tasks.supervise("discovery", follow)


async def _refresh(pool: "Pool", known: dict[str, set[str]]) -> None:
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
