"""Arguments and value types that several commands use."""

import click

from surefoot.options import FILE, nonempty, text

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


def assignment(value: str) -> tuple[str, str]:
    name, equals, rest = text(value).partition("=")
    if not (name and equals):
        raise click.BadParameter(f"{value!r} is not NAME=VALUE")
    return name, rest
