"""Arguments and value types that several commands use."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, TypeVar

import click

from surefoot.options import FILE, nonempty, positive, text

F = TypeVar("F", bound=Callable[..., Any])

run_id = click.argument("run_id", type=nonempty, metavar="RUN")
step_path = click.argument("path", type=nonempty)
files = click.argument("files", type=FILE, nargs=-1, required=True, metavar="FILE...")
wait = click.option("--wait", is_flag=True, help="Follow the run until it ends or needs a person.")


def duration(value: str | float) -> float:
    if not isinstance(value, str):  # A default, in seconds.
        return value
    from surefoot_server.flows.durations import parse_duration

    try:
        seconds = parse_duration(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if not seconds:
        raise click.BadParameter("it must be longer than 0")
    return seconds


def web_address(value: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", text(value)):
        raise click.BadParameter("it must be like https://surefoot.example.com")
    return value


def assignment(value: str) -> tuple[str, str]:
    name, equals, rest = text(value).partition("=")
    if not (name and equals):
        raise click.BadParameter(f"{value!r} is not NAME=VALUE")
    return name, rest


def version(value: str) -> int | str:
    return value if value == "latest" else positive(value)


def _version_or_none(value: str) -> int | None:
    return None if value == "latest" else positive(value)


version_to_start = click.option(
    "--version", type=_version_or_none, metavar="latest|N", help="[default: latest]"
)


def rate(value: str) -> float:
    """Such as `10/s` or `100/m`, as a number a second."""
    count, _, span = value.partition("/")
    seconds = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}.get(span)
    if not (seconds and re.fullmatch(r"\d+(\.\d+)?", count, re.ASCII) and float(count)):
        raise click.BadParameter(f"{value!r} is not a rate, such as 10/s or 100/m")
    return float(count) / seconds


def time_ago(value: str) -> datetime:
    return _time(value, -1, 0)


def end_of_time_ago(value: str) -> datetime:
    """For the end of a span, where a date alone takes in that whole day."""
    return _time(value, -1, 1)


def time_ahead(value: str) -> datetime:
    return _time(value, 1, 0)


def _time(value: str, direction: int, days_past_date: int) -> datetime:
    """ISO 8601, which is local unless it names a zone, or a duration from now."""
    from surefoot_server.flows.durations import parse_duration

    text = value.strip().upper()
    try:
        if text[4:5] != "-":
            return datetime.now(UTC) + direction * timedelta(seconds=parse_duration(value))
        if len(text) > len("2030-01-31"):
            return datetime.fromisoformat(text).astimezone(UTC)
        midnight = datetime.combine(date.fromisoformat(text) + timedelta(days_past_date), time())
        return midnight.astimezone(UTC) - timedelta(milliseconds=days_past_date)
    except (ValueError, OverflowError):
        examples = "2030-01-31, 2030-01-31T09:00Z or 2h"
        raise click.BadParameter(f"{value!r} is no time or duration, such as {examples}") from None


def _labels(_: click.Context, __: click.Parameter, given: tuple[tuple[str, str], ...]) -> object:
    if len(labels := dict(given)) < len(set(given)):
        raise click.BadParameter("a run has one value for each label")
    return labels


def labels(help: str) -> Callable[[F], F]:
    return click.option(
        "--label",
        "labels",
        type=assignment,
        multiple=True,
        callback=_labels,
        metavar="NAME=VALUE",
        help=f"{help} Repeatable.",
    )


def run_filters(handler: F) -> F:
    """Adds the options that choose runs, under the names that the client's `runs` takes."""
    option = click.option
    for add in (
        option("--to-approve", is_flag=True, help="Only with an open approval."),
        option("--to-reconcile", is_flag=True, help="Only with an unknown outcome."),
        option("--needs-person", is_flag=True, help="Only those that cannot go on by themselves."),
        option("--error", type=nonempty, metavar="CODE", help="Only those that failed with this."),
        option(
            "--until", type=end_of_time_ago, metavar="TIME", help="Only those accepted before this."
        ),
        option("--since", type=time_ago, metavar="TIME", help="Only since a time, or as in 2h."),
        labels("Only with this label."),
        option("--status", type=nonempty, metavar="STATUS", help="Only with this, such as failed."),
        option("--flow", type=nonempty, metavar="NAME", help="Only runs of this flow."),
    ):
        handler = add(handler)
    return handler
