"""A client's address and credentials, which default to SUREFOOT_SERVER and SUREFOOT_TOKEN."""

import os
from collections.abc import Sequence

from surefoot import transport
from surefoot.errors import InvalidRequest, Unauthenticated
from surefoot.records import Problem

DEFAULT_ADDRESS = "127.0.0.1:7700"

# Despite its name this bounds one try to connect, which is otherwise 20 s at a silent address.
OPTIONS: transport.Options = (("grpc.min_reconnect_backoff_ms", 5_000),)


def addresses(given: str | Sequence[str] | None) -> list[str]:
    """Several, as a list or with commas between them, are nodes of one cluster."""
    written = given or os.environ.get("SUREFOOT_SERVER") or DEFAULT_ADDRESS
    chosen = [it.strip() for it in (written.split(",") if isinstance(written, str) else written)]
    for address in chosen:
        host, _, port = address.rpartition(":")
        if not (host and "/" not in host and port.isdecimal() and 0 < int(port) < 2**16):
            message = f"{address!r} is not an address: write HOST:PORT, such as {DEFAULT_ADDRESS}"
            raise InvalidRequest(Problem(code="invalid_argument", message=message))
    return chosen


def metadata(token: str | None) -> tuple[tuple[str, str], ...]:
    # A token that was read from its file ends with a line break.
    token = (token or os.environ.get("SUREFOOT_TOKEN", "")).strip()
    if not (token.isascii() and token.isprintable()):
        message = "the token must be printable ASCII on one line"
        raise Unauthenticated(Problem(code="unauthenticated", message=message))
    return transport.bearer(token) if token else ()
