"""Keeps requests away from denied addresses."""

import errno
import socket
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from aiohttp import AddrInfoType

Network = IPv4Network | IPv6Network

# Cloud machines serve their credentials on a link-local address.
LINK_LOCAL = (ip_network("169.254.0.0/16"), ip_network("fe80::/10"))


def is_denied(host: str, deny: Iterable[Network]) -> bool:
    """Whether a connection to this IP address would reach a link-local or denied network."""
    address = ip_address(host)
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    reached = [address]
    if address.is_unspecified:
        reached.append(ip_address("127.0.0.1" if address.version == 4 else "::1"))
    return any(each in network for network in (*LINK_LOCAL, *deny) for each in reached)


def open_socket(deny: Iterable[Network], target: AddrInfoType) -> socket.socket:
    """The one place that sees every address: literal, resolved or redirected to."""
    family, kind, protocol, _, address = target
    if is_denied(address[0], deny):
        raise PermissionError(errno.EACCES, f"the address {address[0]} is denied")
    return socket.socket(family, kind, protocol)
