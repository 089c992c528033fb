"""The entry point: picks the command, runs it and turns each way of failing into an exit status.

Commands are imported once they are chosen, so that `--help` and mistakes answer at once.
"""

import io
import os
import signal
import sys
from importlib import import_module

from surefoot_cli import arguments
from surefoot_cli.display.text import discard_output

# These read their own arguments.
_PROGRAMS = {
    "executor": "surefoot_executors.__main__",
    "conformance": "surefoot_executors.conformance",
}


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


def _dispatch(argv: list[str]) -> int:
    as_json = "--json" in argv
    try:
        if argv and argv[0] in _PROGRAMS:
            return int(import_module(_PROGRAMS[argv[0]]).main(argv[1:]))
        args = arguments.parse(argv)
        as_json = args.json
        command = getattr(import_module(f"surefoot_cli.commands.{args.module}"), args.command)
        outcome = command(args)
        if isinstance(outcome, int):
            return outcome
        from surefoot_cli import signals

        return signals.run(outcome)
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
