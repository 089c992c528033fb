"""An executor's command line. Each option can also be given as a SUREFOOT_* variable."""

import argparse
import os
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any, NoReturn

from surefoot.transport import Tls
from surefoot_executors.kit.settings import Settings

TOKEN_VARIABLE = "SUREFOOT_EXECUTOR_TOKEN"


class Parser(argparse.ArgumentParser):
    """Raises ValueError where argparse would print its usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)

    def option(self, flag: str, default: object = None, **details: Any) -> None:
        self.add_argument(flag, default=os.environ.get(_variable(flag)) or default, **details)


def parser(prog: str | None = None) -> Parser:
    made = Parser(
        prog=prog,
        description=f"Runs steps for an orchestrator that presents the token in {TOKEN_VARIABLE}.",
        epilog="Options can be set as SUREFOOT_LISTEN, SUREFOOT_TLS_CERT and so on.",
    )
    made.option("--listen", Settings.listen, metavar="HOST:PORT", help="default: %(default)s")
    made.option(
        "--capacity",
        Settings.capacity,
        type=_positive,
        metavar="N",
        help="attempts to take at once; default: %(default)s",
    )
    made.add_argument(
        "--deny",
        action="append",
        default=[os.environ.get(_variable("--deny"), "")],
        metavar="CIDR",
        help="a network that http and scrape steps must not connect to; repeatable",
    )
    add_tls(made)
    made.add_argument("--supervised", action="store_true", help="exit when standard input ends")
    return made


def add_tls(to: Parser) -> None:
    to.option("--tls-cert", type=Path, metavar="FILE", help="this side's certificate")
    to.option("--tls-key", type=Path, metavar="FILE", help="its private key")
    to.option("--tls-ca", type=Path, metavar="FILE", help="the CA that signs the other side's")
    to.add_argument("--insecure", action="store_true", help="allow plain text beyond loopback")


def add_script_memory(to: Parser) -> None:
    to.option(
        "--script-memory",
        Settings.script_memory_mib,
        type=_positive,
        metavar="MIB",
        help="the memory limit of a script; default: %(default)s",
    )


def settings(arguments: argparse.Namespace) -> Settings:
    networks = " ".join(arguments.deny).replace(",", " ").split()
    return Settings(
        listen=arguments.listen,
        capacity=arguments.capacity,
        deny=tuple(map(_network, networks)),
        tls=tls(arguments),
        insecure=insecure(arguments),
        script_memory_mib=getattr(arguments, "script_memory", Settings.script_memory_mib),
        token=token(),
    )


def token() -> str:
    value = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not value:
        raise ValueError(f"set {TOKEN_VARIABLE} to the token that executor and orchestrator share")
    if not (value.isascii() and value.isprintable()):
        raise ValueError(f"{TOKEN_VARIABLE} must be printable ASCII")
    return value


def tls(arguments: argparse.Namespace) -> Tls | None:
    return Tls.if_any(arguments.tls_cert, arguments.tls_key, arguments.tls_ca)


def insecure(arguments: argparse.Namespace) -> bool:
    value = os.environ.get("SUREFOOT_INSECURE", "").strip().lower()
    if value not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise ValueError("SUREFOOT_INSECURE must be true or false")
    return arguments.insecure or value in ("1", "true", "yes", "on")


def _variable(flag: str) -> str:
    return "SUREFOOT_" + flag.removeprefix("--").replace("-", "_").upper()


def _positive(text: str) -> int:
    if not (text.strip().isdecimal() and 0 < int(text) < 2**31):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {2**31 - 1}")
    return int(text)


def _network(text: str) -> IPv4Network | IPv6Network:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        raise ValueError(f"argument --deny: {text!r} is not a network like 10.0.0.0/8") from None
