"""The options that have a SUREFOOT_* variable. Each is one field of `Settings`."""

# ruff: noqa: RUF009 (the calls in `Settings` return `dataclasses.field`)

from dataclasses import dataclass, field, fields
from enum import Flag, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from surefoot import options
from surefoot.options import FILE, FOLDER, Setting, nonempty, positive
from surefoot_cli.parameters import duration, web_address

if TYPE_CHECKING:
    from ipaddress import IPv4Network, IPv6Network


class Group(Flag):
    OUTPUT = auto()
    REMOTE = auto()
    CONNECTION = auto()
    EXECUTION = auto()
    SERVICE = auto()
    DATABASE = auto()


# The settings that a command takes, by what it does.
OFFLINE = Group.OUTPUT
CLIENT = Group.OUTPUT | Group.REMOTE | Group.CONNECTION
RUNNER = CLIENT | Group.EXECUTION  # It may have to run steps itself.
SERVER = Group.OUTPUT | Group.CONNECTION | Group.EXECUTION | Group.SERVICE | Group.DATABASE
MIGRATOR = Group.OUTPUT | Group.CONNECTION | Group.EXECUTION | Group.DATABASE


def _field(group: Group, option: Setting, default: object = None) -> Any:
    return field(default=default, repr=False, metadata={"group": group, "option": option})


def _value(
    group: Group, flag: str, type: object, help: str, default: object = None, **details: Any
) -> Any:
    flag, metavar = flag.split()
    option = Setting(flag, type=type, metavar=metavar, help=help, default=default, **details)
    return _field(group, option, default)


def _flag(group: Group, flag: str, help: str) -> Any:
    return _field(group, Setting(flag, is_flag=True, help=help), False)


def _choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A command's settings. Those that it does not take have their defaults.

    The orchestrator's own settings get each field that has the same name there.
    """

    # The names of the fields that were typed, and not read from a variable.
    typed: frozenset[str] = frozenset()

    json: bool = _flag(Group.OUTPUT, "--json", "Print one JSON value and nothing else.")

    server: str | None = _value(
        Group.REMOTE,
        "--server ADDR",
        nonempty,
        "An orchestrator as HOST:PORT, or several nodes with commas.",
    )

    data: Path = _value(
        Group.CONNECTION, "--data DIR", FOLDER, "The data folder.", Path(".surefoot")
    )
    token: str | None = _value(
        Group.CONNECTION, "--token TOKEN", nonempty, "Safer as a variable, which others cannot see."
    )
    tls_ca: Path | None = _field(Group.CONNECTION, options.TLS_CA)
    tls_cert: Path | None = _field(Group.CONNECTION, options.TLS_CERT)
    tls_key: Path | None = _field(Group.CONNECTION, options.TLS_KEY)
    insecure: bool = _field(Group.CONNECTION, options.INSECURE, False)

    executor: tuple[str, ...] = _value(
        Group.EXECUTION, "--executor ADDR", nonempty, "An executor. Repeatable.", (), multiple=True
    )
    executor_token: str | None = _value(
        Group.EXECUTION, "--executor-token TOKEN", nonempty, "Its token. Safer as a variable."
    )
    executor_tls_ca: Path | None = _value(
        Group.EXECUTION, "--executor-tls-ca FILE", FILE, "The CA of executors' certificates."
    )
    executor_tls_cert: Path | None = _value(
        Group.EXECUTION, "--executor-tls-cert FILE", FILE, "The certificate to show executors."
    )
    executor_tls_key: Path | None = _value(
        Group.EXECUTION, "--executor-tls-key FILE", FILE, "Its private key."
    )
    secrets: Path | None = _value(
        Group.EXECUTION, "--secrets DIR", FOLDER, "A folder with one file for each secret."
    )
    deny: "tuple[IPv4Network | IPv6Network, ...]" = _field(Group.EXECUTION, options.DENY, ())
    proxy: str | None = _field(Group.EXECUTION, options.PROXY, None)

    database: str | None = _value(
        Group.DATABASE,
        "--database URL",
        nonempty,
        "PostgreSQL, for a cluster. Safer as a variable.",
    )

    listen: str = _value(
        Group.SERVICE, "--listen ADDR", nonempty, "For the gRPC API.", "127.0.0.1:7700"
    )
    http: str = _value(
        Group.SERVICE, "--http ADDR", nonempty, "For console, hooks and metrics.", "127.0.0.1:7701"
    )
    public_url: str | None = _value(
        Group.SERVICE, "--public-url URL", web_address, "Where people reach the console."
    )
    local_executors: bool = _flag(
        Group.SERVICE, "--local-executors", "Start the local executors beside --executor."
    )
    lease: float = _value(
        Group.SERVICE, "--lease TIME", duration, "How long an executor works with no heartbeat.", 60
    )
    grace: float = _value(
        Group.SERVICE, "--grace TIME", duration, "How long an attempt has to stop.", 5
    )
    retention: float | None = _value(
        Group.SERVICE, "--retention TIME", duration, "Remove runs this long after their end."
    )
    max_queued: int = _value(
        Group.SERVICE, "--max-queued N", positive, "Refuse new runs past this many.", 100_000
    )
    log_level: str = _value(
        Group.SERVICE,
        "--log-level LEVEL",
        _choice("debug", "info", "warning", "error"),
        "debug, info, warning or error.",
        "info",
    )
    log_format: str | None = _value(
        Group.SERVICE,
        "--log-format FORMAT",
        _choice("text", "json"),
        "text or json.  [default: text on a terminal]",
    )


def options_of(groups: Group) -> dict[str, Setting]:
    """By the name of the field."""
    return {
        each.name: each.metadata["option"]
        for each in fields(Settings)
        if each.metadata and each.metadata["group"] in groups
    }
