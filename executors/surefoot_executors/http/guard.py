"""Keeps requests away from denied addresses."""

import asyncio
import errno
import socket
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from aiohttp import AddrInfoType
from cachetools import TTLCache

Network = IPv4Network | IPv6Network

# Where cloud machines serve their credentials.
ALWAYS_DENIED = (
    ip_network("169.254.0.0/16"),  # Link-local, as most clouds use.
    ip_network("fe80::/10"),
    ip_network("100.100.100.200"),  # Alibaba Cloud
    ip_network("168.63.129.16"),  # Azure
    ip_network("192.0.0.192"),  # Oracle Cloud
    ip_network("fd00:c1::a9fe:a9fe"),
    ip_network("fd00:ec2::/64"),  # AWS
    ip_network("fd20:ce::254"),  # Google Cloud
    ip_network("fd00:a9fe:a9fe::1"),  # Akamai
    ip_network("fd00:42::42"),  # Scaleway
)
_NAT64 = ip_network("64:ff9b::/96")
_LOOKUP_SECONDS = 2

_addresses: TTLCache[str, list[str]] = TTLCache(maxsize=1024, ttl=10)


@lru_cache(maxsize=1024)
def is_denied(host: str, deny: tuple[Network, ...]) -> bool:
    """Whether a connection to this IP address would reach a denied network."""
    address = ip_address(host)
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    reached = [address]
    if address.is_unspecified:
        reached.append(ip_address("127.0.0.1" if address.version == 4 else "::1"))
    if address in _NAT64:
        reached.append(IPv4Address(address.packed[-4:]))
    return any(each in network for network in (*ALWAYS_DENIED, *deny) for each in reached)


def open_socket(deny: tuple[Network, ...], target: AddrInfoType) -> socket.socket:
    """The one place that sees every address: literal, resolved or redirected to."""
    family, kind, protocol, _, address = target
    _check(address[0], deny)
    return socket.socket(family, kind, protocol)


async def check_proxied(host: str, deny: tuple[Network, ...]) -> None:
    """A proxy makes the connection, so this goes by what the host resolves to here, if anything."""
    addresses = _addresses.get(host)
    if addresses is None:
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                found = await asyncio.get_running_loop().getaddrinfo(host.rstrip("."), None)
        except (OSError, UnicodeError):  # Often only the proxy can resolve outside names.
            found = []
        _addresses[host] = addresses = [str(target[4][0]) for target in found]
    for address in addresses:
        _check(address, deny)


def _check(address: str, deny: tuple[Network, ...]) -> None:
    if is_denied(address, deny):
        raise PermissionError(errno.EACCES, f"the address {address} is denied")
