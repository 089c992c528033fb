"""The entry point: parses the command, runs it and turns each failure into an exit status."""

import io
import os
import signal
import sys
from collections.abc import Coroutine

import click

from surefoot_cli.app import Invocation
from surefoot_cli.commands import surefoot
from surefoot_cli.display.text import discard_output
from surefoot_cli.errors import UsageError


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    _prepare_process()
    try:
        status = _dispatch(argv)
        sys.stdout.flush()
    except BrokenPipeError:
        discard_output()
        return 128 + signal.SIGPIPE
    return status


def parse(argv: list[str]) -> Invocation | int:
    """An exit status if nothing is left to do, as after `--help`."""
    try:
        parsed: Invocation | int = surefoot.main(argv, "surefoot", standalone_mode=False)
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        hint = context and f"See `{context.command_path} --help`."
        raise UsageError(error.format_message().replace("\n\t", " "), hint) from None
    except click.Abort:
        raise KeyboardInterrupt from None
    except SystemExit as exit:
        if isinstance(exit.__context__, BrokenPipeError):  # Click's status for it is 1.
            return 128 + signal.SIGPIPE
        raise
    return parsed


def _dispatch(argv: list[str]) -> int:
    as_json = "--json" in argv
    try:
        parsed = parse(argv)
        if isinstance(parsed, int):
            return parsed
        as_json = parsed.settings.json
        outcome = parsed.run()
        if isinstance(outcome, Coroutine):
            from surefoot_cli import signals

            return signals.run(outcome) or 0
        return outcome or 0
    except BrokenPipeError:
        raise
    except (Exception, KeyboardInterrupt) as error:
        from surefoot_cli import refusals

        return refusals.report(error, as_json)


def _prepare_process() -> None:
    # gRPC reads these when it is imported. Its own log only repeats what we report.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    sys.set_int_max_str_digits(100_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
