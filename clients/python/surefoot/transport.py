"""gRPC channels, listeners and tokens, set up the same way for every part of Surefoot."""

import hmac
import ipaddress
import os
import ssl
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

# gRPC reads this when it is imported. Its fork handlers crash subprocesses at random.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
# Its own log repeats, less clearly, the errors that it raises.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import grpc

Options = Sequence[tuple[str, int | str]]

MAX_MESSAGE_BYTES = 128 * 2**20

_SHARED_OPTIONS: Options = (
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # While calls are open, a frozen peer is noticed after one interval and one timeout.
    ("grpc.keepalive_time_ms", 5_000),
    ("grpc.keepalive_timeout_ms", 5_000),
    ("grpc.http2.ping_timeout_ms", 5_000),
    ("grpc.http2.max_pings_without_data", 0),
)

CHANNEL_OPTIONS: Options = (
    *_SHARED_OPTIONS,
    ("grpc.enable_http_proxy", 0),  # Or `http_proxy` applies, even to loopback.
    ("grpc.enable_retries", 0),  # Only the caller knows what is safe to send again.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.use_local_subchannel_pool", 1),  # Or a new channel inherits another's backoff.
)

SERVER_OPTIONS: Options = (
    *_SHARED_OPTIONS,
    ("grpc.so_reuseport", 0),  # Or two servers silently share a port.
    ("grpc.http2.min_ping_interval_without_data_ms", 1_000),  # Or keepalive counts as abuse.
    # Or gRPC cancels calls at random once a burst has a thousand of them waiting for a handler.
    ("grpc.server.max_pending_requests", 100_000),
    ("grpc.server.max_pending_requests_hard_limit", 100_000),
)


@dataclass(frozen=True)
class Tls:
    """PEM files: this side's certificate and key, and the CA that signs the other side's."""

    cert: Path | None = None
    key: Path | None = None
    ca: Path | None = None

    @classmethod
    def if_any(cls, cert: Path | None, key: Path | None, ca: Path | None) -> "Tls | None":
        """On a command line, naming any of the files is what turns TLS on."""
        return cls(cert, key, ca) if cert or key or ca else None

    def channel_credentials(self) -> grpc.ChannelCredentials:
        """Trusts `ca`, or else the public CAs, and presents the certificate if there is one."""
        if (self.cert is None) != (self.key is None):
            raise ValueError("a TLS certificate and its key must be given together")
        return grpc.ssl_channel_credentials(*self._read())

    def server_credentials(self) -> grpc.ServerCredentials:
        """Requires callers to present a certificate signed by `ca`, if there is one."""
        ca, key, cert = self._read()
        if key is None or cert is None:
            raise ValueError("listening with TLS needs both --tls-cert and --tls-key")
        return grpc.ssl_server_credentials([(key, cert)], ca, require_client_auth=ca is not None)

    def _read(self) -> tuple[bytes | None, bytes | None, bytes | None]:
        """The CA, key and certificate. Of a wrong one, gRPC would only say that it has failed."""
        ca = _pem(self.ca, "CERTIFICATE")
        key, cert = _pem(self.key, "PRIVATE KEY"), _pem(self.cert, "CERTIFICATE")
        if key and self.cert:
            if b"ENCRYPTED" in key:
                raise ValueError(f"{self.key} has a passphrase: give a key that has none")
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(self.cert, self.key)
            except ssl.SSLError as error:
                why = (error.reason or "damaged file").replace("_", " ").lower()
                raise ValueError(f"the key {self.key} does not fit {self.cert}: {why}") from None
        return ca, key, cert


def _pem(path: Path | None, holds: str) -> bytes | None:
    if path is None:
        return None
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if f" {holds}-----".encode() not in content:
        raise ValueError(f"{path} is not a PEM file with a {holds.lower()}")
    return content


def is_loopback(address: str) -> bool:
    """Whether HOST:PORT stays on this machine. Of names, only `localhost` is trusted to."""
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_listen_address(address: str, tls: Tls | None, insecure: bool) -> tuple[str, int]:
    """The host and port, if it is safe to listen there."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise ValueError(f"cannot listen on {address!r}: write HOST:PORT, such as 127.0.0.1:7700")
    if tls is None and not insecure and not is_loopback(address):
        raise ValueError(
            f"refusing to listen on {address} without TLS: "
            "give --tls-cert and --tls-key, or --insecure on a network that you trust"
        )
    return host, int(port)


def listen(server: grpc.aio.Server, address: str, tls: Tls | None, insecure: bool) -> str:
    """Binds `server` and returns HOST:PORT, with the real port in place of 0."""
    host, _ = check_listen_address(address, tls, insecure)
    try:
        if tls is None:
            return f"{host}:{server.add_insecure_port(address)}"
        return f"{host}:{server.add_secure_port(address, tls.server_credentials())}"
    except RuntimeError:
        causes = "the port is in use, or the host is not this machine"
        raise ValueError(f"cannot listen on {address}: {causes}") from None


def open_channel(
    address: str, tls: Tls | None, insecure: bool, options: Options = ()
) -> grpc.aio.Channel:
    """An async channel. `options` add to CHANNEL_OPTIONS, or override them."""
    if tls is not None:
        return grpc.aio.secure_channel(address, tls.channel_credentials(), _with_defaults(options))
    _check_plain(address, insecure)
    return grpc.aio.insecure_channel(address, _with_defaults(options))


def open_sync_channel(
    address: str, tls: Tls | None, insecure: bool, options: Options = ()
) -> grpc.Channel:
    """A blocking channel. `options` add to CHANNEL_OPTIONS, or override them."""
    if tls is not None:
        return grpc.secure_channel(address, tls.channel_credentials(), _with_defaults(options))
    _check_plain(address, insecure)
    return grpc.insecure_channel(address, _with_defaults(options))


def _with_defaults(options: Options) -> Options:
    return list((dict(CHANNEL_OPTIONS) | dict(options)).items())


def _check_plain(address: str, insecure: bool) -> None:
    if not insecure and not is_loopback(address):
        raise ValueError(
            f"refusing to send the token to {address} without TLS: "
            "give --tls-ca, or --insecure on a network that you trust"
        )


def bearer(token: str) -> tuple[tuple[str, str], ...]:
    """The metadata that carries `token` on a call."""
    return (("authorization", f"Bearer {token}"),)


def has_token(metadata: Iterable[tuple[str, str | bytes]] | None, token: str) -> bool:
    """Whether a call's metadata carries `token`, compared in constant time."""
    for key, value in metadata or ():
        if key == "authorization" and isinstance(value, str):
            scheme, _, given = value.partition(" ")
            matches = hmac.compare_digest(given.encode(errors="replace"), token.encode())
            return matches and bool(token) and scheme.lower() == "bearer"
    return False
