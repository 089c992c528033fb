"""A mail server's URL, and the protection that it asks for."""

from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_address
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

_PORTS = {"smtp": 25, "smtps": 465}
_OPTIONS = {"tls": ("verified", "unverified", "off"), "auth": ("xoauth2",)}


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    implicit_tls: bool
    # One of the URL's choices, or `optional`: STARTTLS if it is offered, with any certificate.
    tls: str
    user: str
    password: str = field(repr=False)
    xoauth2: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        with suppress(ValueError):  # Its text may quote the password.
            url = urlsplit(text.strip())
            options = dict(parse_qsl(url.query, keep_blank_values=True))
            # An unescaped / ? or # in a password would turn part of it into the host.
            has_rest = url.path.strip("/") or url.fragment
            known = all(value in _OPTIONS.get(name, ()) for name, value in options.items())
            if url.scheme in _PORTS and url.hostname and known and not has_rest:
                server = cls(
                    host=url.hostname,
                    port=url.port or _PORTS[url.scheme],
                    implicit_tls=url.scheme == "smtps",
                    tls=options.get("tls", "optional" if is_loopback(url.hostname) else "verified"),
                    user=unquote(url.username or ""),
                    password=unquote(url.password or ""),
                    xoauth2="auth" in options,
                )
                if server._is_consistent():
                    return server
        raise ValueError(
            "the server must be smtp://user:password@host:port or smtps://…, "
            "with any / ? # or @ in the user and password percent-encoded. Its options are "
            "tls=verified, tls=unverified, tls=off (not with smtps) and auth=xoauth2 (with a user)"
        )

    def _is_consistent(self) -> bool:
        return not ((self.implicit_tls and self.tls == "off") or (self.xoauth2 and not self.user))


def is_loopback(host: str) -> bool:
    """Goes by the URL alone, so that no answer from DNS can lower the protection."""
    try:
        address = ip_address(host)
    except ValueError:
        return host.removesuffix(".") == "localhost"
    return ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_loopback
