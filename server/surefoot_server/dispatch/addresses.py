"""What executors are known by: `HOST:PORT`, `NAME:PORT@IP`, or `local:KIND`."""

from surefoot import transport
from surefoot_server.dispatch.config import Access

LOCAL = "local:"


def is_local(address: str) -> bool:
    return address.startswith(LOCAL) and not address.removeprefix(LOCAL)[:1].isdecimal()


def target(address: str) -> str | None:
    """Where to connect. None for a local executor, which says where it listens when it starts."""
    name, _, ip = address.partition("@")
    if not ip:
        return None if is_local(address) else address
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
