"""A PostgreSQL URL as libpq's options."""

import os
import ssl
from pathlib import Path

from surefoot_executors.sql.connection import CONNECT_SECONDS
from surefoot_executors.sql.tls import take_tls_mode
from surefoot_executors.sql.url import server_options


def connection_options(url: str) -> tuple[dict[str, str], list[str]]:
    """The options, and the schemas that the URL puts on the search path."""
    options = {"connect_timeout": str(CONNECT_SECONDS), "keepalives_idle": "30"}
    options |= server_options(url, database_key="dbname") | {"client_encoding": "utf8"}
    schemas = options.pop("schema", "") or options.pop("currentSchema", "")
    if mode := take_tls_mode(options, _hosts(options)):
        options["sslmode"] = mode
    if options.get("sslrootcert") == "system":
        mode = options["sslmode"] = mode or "verify-full"
        options["sslrootcert"] = _system_authorities()
    elif mode == "verify-full" and not _has_authority(options):
        options["sslrootcert"] = _system_authorities()
    return options, schemas.split(",") if schemas else []


def _hosts(options: dict[str, str]) -> list[str]:
    """Where libpq will connect. It takes what the URL leaves out from the environment."""

    def setting(name: str) -> str:
        return options.get(name) or os.environ.get(f"PG{name.upper()}", "")

    if setting("service") and "hostaddr" not in options:
        return ["a host that the service file names"]
    return (setting("hostaddr") or setting("host")).split(",")


def _has_authority(options: dict[str, str]) -> bool:
    named = "sslrootcert" in options or "PGSSLROOTCERT" in os.environ
    return named or Path(os.environ.get("HOME", "/"), ".postgresql/root.crt").exists()


def _system_authorities() -> str:
    """Python's, as the OpenSSL inside psycopg's wheels may look for them in another folder."""
    return ssl.get_default_verify_paths().cafile or "system"
