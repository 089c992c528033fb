"""What every Surefoot command line shares: value types, common options and usage errors.

`surefoot --help` loads this module, so it imports nothing slow.
"""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

if TYPE_CHECKING:
    from ipaddress import IPv4Network, IPv6Network

CONTEXT_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


class Setting(click.Option):
    """An option that can also be given as a variable: `--tls-ca` is SUREFOOT_TLS_CA.

    What is typed replaces the variable, or adds to it if the setting is `additive`.
    """

    def __init__(self, flag: str, *, additive: bool = False, **details: Any) -> None:
        self.flag = flag
        self.variable = "SUREFOOT_" + flag.removeprefix("--").replace("-", "_").upper()
        self._additive = additive
        super().__init__([flag], envvar=self.variable, show_default=True, **details)

    def value_from_envvar(self, ctx: click.Context) -> str | list[str] | None:
        value = (self.resolve_envvar_value(ctx) or "").strip()
        return (value.replace(",", " ").split() if self.multiple else value) or None

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        if not was_typed(ctx, str(self.name)):
            return self._convert_variable(ctx, value)
        typed = super().process_value(ctx, value)
        if self._additive:
            return (*self._convert_variable(ctx, self.value_from_envvar(ctx) or ()), *typed)
        return typed

    def _convert_variable(self, ctx: click.Context, value: Any) -> Any:
        try:
            return super().process_value(ctx, value)
        except click.BadParameter as error:
            error.param_hint = self.variable
            raise


def was_typed(ctx: click.Context, name: str) -> bool:
    return ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE


def text(value: str) -> str:
    """Text for the API. Python hands over bytes that are not UTF-8 as lone surrogates."""
    try:
        value.encode()
    except UnicodeEncodeError:
        raise click.BadParameter(f"{value!a} is not UTF-8 text") from None
    return value


def nonempty(value: str) -> str:
    """An empty value is most often a shell variable that was never set."""
    if not value.strip():
        raise click.BadParameter("it is empty")
    return text(value)


def positive(value: str | int) -> int:
    digits = str(value).strip()
    if not (digits.isdecimal() and len(digits) <= 10 and 0 < int(digits) < 2**31):
        raise click.BadParameter(f"{value!r} is not a whole number from 1 to {2**31 - 1}")
    return int(digits)


def network(value: str) -> "IPv4Network | IPv6Network":
    from ipaddress import ip_network

    try:
        return ip_network(value, strict=False)
    except ValueError:
        raise click.BadParameter(f"{value!r} is not a network like 10.0.0.0/8") from None


def proxy_url(value: str) -> str:
    """The message leaves the value out, since it may hold a password."""
    from urllib.parse import urlsplit

    try:
        url = urlsplit(text(value).strip())
        has_rest = url.path.strip("/") or url.query or url.fragment
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not has_rest:
            return url.geturl()
    except (ValueError, click.BadParameter):
        pass
    raise click.BadParameter("it is not a URL like http://user:password@host:3128")


class _Path(click.Path):
    """Completes in shells, and leaves it to the command to say why a file cannot be used."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not value:
            self.fail("it is empty", param, ctx)
        return Path(os.path.expanduser(value))  # noqa: PTH111 (Path's raises for an unknown user)


class _Networks(Setting):
    """Takes a list with commas where it is typed, as in the variable."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        if isinstance(value, list | tuple):
            value = [part for each in value for part in nonempty(each).replace(",", " ").split()]
        return super().type_cast_value(ctx, value)


FILE = _Path()
FOLDER = _Path(file_okay=False)

TLS_CA = Setting("--tls-ca", type=FILE, metavar="FILE", help="The CA of the other side.")
TLS_CERT = Setting("--tls-cert", type=FILE, metavar="FILE", help="This side's certificate.")
TLS_KEY = Setting("--tls-key", type=FILE, metavar="FILE", help="Its private key.")
INSECURE = Setting("--insecure", is_flag=True, help="Allow plain text beyond loopback.")
TRANSPORT = (TLS_CA, TLS_CERT, TLS_KEY, INSECURE)

DENY = _Networks(
    "--deny",
    type=network,
    multiple=True,
    additive=True,
    metavar="CIDR",
    help="A network that http and scrape steps refuse. Repeatable, and adds to the variable.",
)
PROXY = Setting(
    "--proxy",
    type=proxy_url,
    metavar="URL",
    help="An HTTP proxy for http and scrape steps, except to the hosts in NO_PROXY.",
)


def program(*params: click.Parameter) -> Callable[[Callable[..., int]], click.Command]:
    """Makes a command of a function that returns the exit status, or raises ValueError."""

    def decorate(function: Callable[..., int]) -> click.Command:
        command = click.command(params=list(params), context_settings=CONTEXT_SETTINGS)(function)

        def callback(**values: Any) -> int:
            try:
                return function(**values)
            except ValueError as error:
                raise click.ClickException(str(error)) from None

        command.callback = callback
        return command

    return decorate


def run_program(
    command: click.Command, argv: Sequence[str] | None = None, name: str | None = None
) -> int:
    """Returns the exit status of a `program`. A mistake is one line, and status 2."""
    try:
        return int(command.main(argv, name, standalone_mode=False))
    except click.ClickException as error:
        print(f"error: {error.format_message()}", file=sys.stderr)
        return 2
    except click.Abort:
        return 130
