"""The settings of an executor process."""

from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network

from surefoot.transport import Tls


@dataclass(frozen=True, kw_only=True)
class Settings:
    token: str = field(default="", repr=False)
    listen: str = "127.0.0.1:0"
    # How many attempts orchestrators should send at once. None takes the least of the kinds'.
    capacity: int | None = None
    tags: tuple[str, ...] = ()
    # Networks that the operator put off limits, for kinds that connect to users' addresses.
    deny: tuple[IPv4Network | IPv6Network, ...] = ()
    # The URL of the HTTP proxy that such kinds go through. It may hold a password.
    proxy: str | None = field(default=None, repr=False)
    tls: Tls | None = None
    insecure: bool = False
    script_memory_mib: int = 2048
