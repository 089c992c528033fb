"""An argument parser whose options can also come from SUREFOOT_* variables."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn


class UsageError(Exception):
    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class Parser(argparse.ArgumentParser):
    def __init__(self, **details: Any) -> None:
        super().__init__(allow_abbrev=False, **details)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, f"See `{self.prog} --help`.")


class Setting(NamedTuple):
    """An option that has a variable. One whose default is a tuple can be repeated."""

    flag: str
    metavar: str | None
    help: str
    default: Any = None
    read: Callable[[str], Any] = str

    @property
    def name(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")

    def add_to(self, group: "argparse._ActionsContainer") -> None:
        # With no default here, one given before the command survives the command's own parser.
        if self.metavar is None:
            group.add_argument(
                self.flag, action="store_true", default=argparse.SUPPRESS, help=self.help
            )
            return
        group.add_argument(
            self.flag,
            action="append" if self.default == () else "store",
            type=self.read,
            default=argparse.SUPPRESS,
            metavar=self.metavar,
            help=self.help + (f" (default: {self.default})" if self.default else ""),
        )

    def from_environment(self) -> Any:
        variable = f"SUREFOOT_{self.name.upper()}"
        text = os.environ.get(variable, "").strip()
        if not text:
            return self.default
        try:
            if self.default == ():
                return [self.read(part) for part in text.replace(",", " ").split()]
            return _switch(text) if self.metavar is None else self.read(text)
        except argparse.ArgumentTypeError as error:
            raise UsageError(f"{variable}: {error}") from None


def text(value: str) -> str:
    """Text for the API. Python hands over bytes that are not UTF-8 as lone surrogates."""
    try:
        value.encode()
    except UnicodeEncodeError:
        raise argparse.ArgumentTypeError(f"{value!a} is not UTF-8 text") from None
    return value


def filled(value: str) -> str:
    """An empty value is most often a shell variable that was never set."""
    if not value.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text(value)


def path(value: str) -> Path:
    if not value:
        raise argparse.ArgumentTypeError("it is empty")
    return Path(os.path.expanduser(value))  # noqa: PTH111 (Path's raises for an unknown user)


def positive(value: str) -> int:
    if not (value.isdecimal() and len(value) < 10 and int(value) > 0):
        raise argparse.ArgumentTypeError(f"{value!r} is not a whole number from 1 to 999999999")
    return int(value)


def duration(value: str) -> float:
    from surefoot_server.flows.durations import parse_duration

    try:
        seconds = parse_duration(value)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if not seconds:
        raise argparse.ArgumentTypeError("it must be longer than 0")
    return seconds


def network(value: str) -> str:
    import ipaddress

    try:
        return str(ipaddress.ip_network(value, strict=False))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{value!r} is not a network like 10.0.0.0/8") from None


def assignment(value: str) -> tuple[str, str]:
    name, equals, rest = text(value).partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{value!r} is not NAME=VALUE")
    return name, rest


def one_of(*choices: str) -> Callable[[str], str]:
    def read(value: str) -> str:
        if value.lower() not in choices:
            raise argparse.ArgumentTypeError(f"{value!r} is not one of {', '.join(choices)}")
        return value.lower()

    return read


def _switch(value: str) -> bool:
    on = ("true", "1", "yes", "on")
    return one_of(*on, "false", "0", "no", "off")(value) in on
