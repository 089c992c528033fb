"""Reaching the database, with errors that name the cause and never the password."""

from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from surefoot import transport
from surefoot_server.engine.ports import StoreUnavailable
from surefoot_server.problems import Refused, refusal

SCHEMA = "surefoot"

_DEFAULTS = {
    "application_name": "surefoot",
    "connect_timeout": 3,
    # A silent network is noticed within seconds.
    "tcp_user_timeout": 5000,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
}
_SESSION = (
    f"SET search_path = {SCHEMA}",
    "SET synchronous_commit = on",
    "SET standard_conforming_strings = on",
    "SET default_transaction_isolation = 'read committed'",
    # A node that freezes within a transaction must not keep its locks.
    "SET idle_in_transaction_session_timeout = '4s'",
    # Every query has an index, and a plan that was made while a table was small must use it too.
    "SET enable_seqscan = off",
    "SET jit = off",
)
SET_UP_SESSION = ";".join(_SESSION).encode()


def parameters(url: str, insecure: bool = False) -> dict[str, Any]:
    """Beyond this machine it takes verified TLS, unless the URL has its own `sslmode`."""
    hint = "Write postgresql://USER:PASSWORD@HOST:PORT/NAME, with the password URL-encoded."
    try:
        given = conninfo_to_dict(url) if url.startswith(("postgresql://", "postgres://")) else None
    except (psycopg.Error, UnicodeError):  # Its message could quote the password.
        given = None
    hosts = str((given or {}).get("host") or "").split(",")
    ports = str((given or {}).get("port") or "").replace(",", "")
    # With a bare @ or / in the password, part of it is read as the host, the port or the name.
    is_misread = "@" in f"{hosts}{(given or {}).get('dbname')}" or not (ports or "0").isdecimal()
    if given is None or is_misread:
        raise refusal("invalid_setting", "--database is not a PostgreSQL URL", hint)
    is_local = all(host[:1] in ("", "/") or transport.is_loopback(f"{host}:0") for host in hosts)
    tls = {} if is_local or insecure else {"sslmode": "verify-full"}
    forced = {"target_session_attrs": "read-write", "client_encoding": "UTF8", "autocommit": True}
    return _DEFAULTS | tls | given | forced


async def connect(given: dict[str, Any]) -> psycopg.AsyncConnection[Any]:
    connection = await psycopg.AsyncConnection.connect(**given)
    try:
        await connection.execute(SET_UP_SESSION)
    except BaseException:
        await connection.close()
        raise
    return connection


def classified(error: psycopg.Error) -> Exception:
    state = error.sqlstate or ""
    if state == "53100":
        return StoreUnavailable("disk_full", _cause(error), "Make room on PostgreSQL's disk.")
    # A lost connection, a shutdown, a lack of resources, or a primary that has become a replica.
    if state[:2] in ("08", "25", "40", "53", "55", "57", "58") or (
        not state and isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
    ):
        return StoreUnavailable(
            "database_unavailable", _cause(error), "Work goes on when it is back."
        )
    return error


def unusable(error: psycopg.Error) -> Refused:
    cause = _cause(error)
    if ("read-only" in cause or "hot standby" in cause) and "Multiple connection" not in cause:
        hint = "Name the primary, or list all the hosts: postgresql://HOST1,HOST2/NAME."
        return refusal("unusable_database", "the database is a read-only replica", hint)
    hint = "Check the URL, that PostgreSQL is up, and that the user may create a schema."
    return refusal("unusable_database", f"cannot use the database: {cause}", hint)


def _cause(error: psycopg.Error) -> str:
    return " ".join((error.diag.message_primary or str(error)).split())
