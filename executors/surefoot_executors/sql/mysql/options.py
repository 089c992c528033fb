"""A MySQL URL as PyMySQL's options."""

import ssl
from typing import Any

from pymysql.constants import FIELD_TYPE
from pymysql.converters import conversions, through

from surefoot_executors.sql.connection import CONNECT_SECONDS
from surefoot_executors.sql.tls import take_tls_mode
from surefoot_executors.sql.url import bad_url, server_options

DEFAULT_PORT = 3306
PASSED_ON = ("user", "database", "unix_socket")
TLS_FILES = ("sslca", "sslcert", "sslkey")


def connection_options(url: str) -> list[dict[str, Any]]:
    """The options for each of the URL's hosts, in the order in which to try them."""
    given = server_options(url, database_key="database")
    hosts, ports = given.pop("host", "").split(","), given.pop("port", "").split(",")
    options: dict[str, Any] = {name: given.pop(name) for name in PASSED_ON if name in given}
    mode = take_tls_mode(given, [] if "unix_socket" in options else hosts)
    options |= _tls_options(mode, _take_tls_files(given)) | {
        "password": given.pop("password", "").encode(),
        "charset": "utf8mb4",  # The server converts from and to whatever its tables use.
        "connect_timeout": int(given.pop("connect_timeout", CONNECT_SECONDS)),
        "conv": conversions | {FIELD_TYPE.TIME: through},
    }
    if given:
        raise bad_url(f"has an option that is not supported: {', '.join(sorted(given))}")
    if len(ports) == 1:
        ports *= len(hosts)
    if len(ports) != len(hosts) or any(int(port or 0) >= 2**16 for port in ports):
        raise bad_url("has a port that is not valid")
    return [
        options | {"host": host, "port": int(port or DEFAULT_PORT)}
        for host, port in zip(hosts, ports, strict=True)
    ]


def _take_tls_files(given: dict[str, str]) -> dict[str, str]:
    """Takes `ssl_ca`, `ssl-ca` and `sslca` alike."""
    names = {key: key.replace("_", "").replace("-", "") for key in given}
    return {name: given.pop(key) for key, name in names.items() if name in TLS_FILES}


def _tls_options(mode: str | None, files: dict[str, str]) -> dict[str, Any]:
    if mode == "disable":
        return {"ssl_disabled": True}
    if mode in (None, "allow", "prefer") and not files:
        return {}  # PyMySQL then uses TLS if the server offers it.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = mode == "verify-full" or (mode is None and "sslca" in files)
    try:
        if "sslca" in files:
            context.load_verify_locations(files["sslca"])
        elif mode in ("verify-ca", "verify-full"):
            context.load_default_certs()
        else:
            context.verify_mode = ssl.CERT_NONE
        if "sslcert" in files:
            context.load_cert_chain(files["sslcert"], files.get("sslkey"))
    except OSError as error:
        raise bad_url(f"names a file for TLS that cannot be used: {error}") from None
    return {"ssl": context}
