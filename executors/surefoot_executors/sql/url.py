"""Reads a database URL. No message repeats it, since it holds a password."""

import re
from contextlib import suppress
from importlib import import_module
from urllib.parse import parse_qsl, unquote

from surefoot_executors.kit import Failure, lacks_descriptors
from surefoot_executors.sql.connection import Connection, refused

MODULES = {
    "sqlite": "sqlite",
    "postgres": "postgres",
    "postgresql": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
}
PACKAGES = {"postgres": "'psycopg[binary]'", "mysql": "pymysql"}
SERVER_URL = re.compile(
    r"[^:]+://(?:(?P<user>[^:/?#]*)(?::(?P<password>[^/?#]*))?@)?(?P<hosts>[^/?#@]*)"
    r"(?:/(?P<database>[^?#@]*))?(?:\?(?P<query>[^#]*))?"
)
HOST = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[^:\[\]]*))(?::(?P<port>[0-9]*))?")
# Providers add these for other client libraries, to set what Surefoot manages by itself.
FOREIGN_OPTIONS = {
    *("charset", "connection_limit", "parseTime", "pgbouncer", "pool_timeout", "reconnect"),
    *("supa", "uselibpqcompat"),
}


def connection_class(url: str) -> type[Connection]:
    scheme, separator, _ = url.partition("://")
    name = MODULES.get(scheme.lower().partition("+")[0])  # As in `postgresql+psycopg`.
    if not name or not separator:
        raise bad_url("must begin with sqlite://, postgresql://, mysql:// or mariadb://")
    try:
        driver: type[Connection] = import_module(f"{__package__}.{name}").DRIVER
    except ImportError as error:
        if name not in PACKAGES or lacks_descriptors(error):
            raise
        message = (
            f"the {name} driver is not installed. Where the executor runs: "
            f"pip install {PACKAGES[name]} (or install Surefoot with its '{name}' extra)"
        )
        raise refused(message) from None
    return driver


def server_options(url: str, *, database_key: str) -> dict[str, str]:
    """The URL's parts and its options. Several hosts, and their ports, are joined by commas."""
    with suppress(ValueError):
        parts = _parts(SERVER_URL, url)
        hosts = [_parts(HOST, host) for host in parts["hosts"].split(",")]
        options = dict(parse_qsl(parts["query"].replace("+", "%2B"), strict_parsing=True))
        # An unescaped ? in a password would turn the rest of it into the name of an option.
        if "@" not in "".join(options):
            named = {
                "host": ",".join(host["ipv6"] or host["name"] for host in hosts),
                "port": ",".join(host["port"] for host in hosts),
                "user": parts["user"],
                "password": parts["password"],
                database_key: parts["database"],
            }
            given = {key: unquote(value) for key, value in named.items() if value} | options
            return {key: value for key, value in given.items() if key not in FOREIGN_OPTIONS}
    raise bad_url(
        "must be SCHEME://user:password@host:port/database, "
        "with any / ? # or @ in the user and password percent-encoded"
    )


def bad_url(problem: str) -> Failure:
    return refused(f"the database URL {problem}")


def _parts(pattern: re.Pattern[str], text: str) -> dict[str, str]:
    if found := pattern.fullmatch(text):
        return found.groupdict("")
    raise ValueError
