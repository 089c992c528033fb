"""Reads a database URL. No message repeats it, since it holds a password."""

from contextlib import suppress
from importlib import import_module
from urllib.parse import parse_qsl, unquote, urlsplit

from surefoot_executors.kit import Failure
from surefoot_executors.sql.connection import Connection

MODULES = {
    "sqlite": "sqlite",
    "postgres": "postgres",
    "postgresql": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
}
PACKAGES = {"postgres": "'psycopg[binary]'", "mysql": "pymysql"}


def connection_class(url: str) -> type[Connection]:
    scheme, separator, _ = url.partition("://")
    name = MODULES.get(scheme.lower().partition("+")[0])  # As in `postgresql+psycopg`.
    if not name or not separator:
        raise bad_url("must begin with sqlite://, postgresql://, mysql:// or mariadb://")
    try:
        driver: type[Connection] = import_module(f"{__package__}.{name}").DRIVER
    except ImportError:
        if name not in PACKAGES:
            raise
        message = (
            f"the {name} driver is not installed. Where the executor runs: "
            f"pip install {PACKAGES[name]} (or install Surefoot with its '{name}' extra)"
        )
        raise Failure("sql_failed", message, effect="none") from None
    return driver


def server_options(url: str, *, database_key: str) -> dict[str, str]:
    """The URL's parts and its query options, by the names that the drivers share."""
    with suppress(ValueError):
        parts = urlsplit(url)
        # An unescaped / ? or # in a password would turn part of it into the host.
        options = dict(parse_qsl(parts.query.replace("+", "%2B"), strict_parsing=True))
        if "@" not in parts.path + "".join(options) and "#" not in url:
            named = {
                "host": parts.hostname,
                "port": str(parts.port or ""),
                "user": parts.username,
                "password": parts.password,
                database_key: parts.path.removeprefix("/"),
            }
            return {key: unquote(value) for key, value in named.items() if value} | options
    raise bad_url(
        "must be SCHEME://user:password@host:port/database, "
        "with any / ? # or @ in the user and password percent-encoded"
    )


def bad_url(problem: str) -> Failure:
    return Failure("sql_failed", f"the database URL {problem}", effect="none")
