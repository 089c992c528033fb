"""Tells the user why a command did nothing, as text or as JSON."""

import json
import signal
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from surefoot.errors import SurefootError
from surefoot_cli.display.text import line
from surefoot_cli.errors import UsageError
from surefoot_server.problems import Problem, Refused

REFUSED = 2


def report(error: BaseException, as_json: bool) -> int:
    """Returns the exit status. An exception that is no refusal is our fault, and is raised."""
    if isinstance(error, KeyboardInterrupt):
        return _report_interruption(error, as_json)
    if isinstance(error, UsageError):
        problems = [Problem("usage", error.message, error.hint)]
    elif isinstance(error, SurefootError | Refused):
        problems = [Problem(**asdict(problem)) for problem in error.problems]
    elif isinstance(error, OSError):
        file = None if error.filename is None else str(error.filename)
        problems = [Problem("io_error", error.strerror or str(error), file=file)]
    else:
        raise error
    _print_problems(problems, as_json)
    return REFUSED


def _report_interruption(interruption: KeyboardInterrupt, as_json: bool) -> int:
    """Its arguments are the signal and a hint, unless Python itself raised it."""
    number, hint = interruption.args or (signal.SIGINT, None)
    if as_json:
        _print_problems([Problem("interrupted", "the command was interrupted", hint)], as_json)
    elif hint:
        print(line(hint), file=sys.stderr)
    return 128 + int(number)


def _print_problems(problems: Sequence[Problem], as_json: bool) -> None:
    if as_json:
        keys = ("code", "message", "file", "line", "step", "hint")
        listed = [{key: getattr(problem, key) for key in keys} for problem in problems]
        print(json.dumps({"problems": listed}))
        return
    print_notes(problems)


def print_notes(problems: Iterable[Problem]) -> None:
    """Writes problems or warnings to standard error, each with its place and its hint."""
    for problem in problems:
        place = ":".join(str(part) for part in (problem.file, problem.line) if part)
        is_named = problem.message.startswith(f"step {problem.step} ")
        step = f"step {problem.step}" if problem.step and not is_named else ""
        parts = (place or "error", step, problem.message)
        print(line(f"{': '.join(filter(None, parts))} [{problem.code}]"), file=sys.stderr)
        if problem.hint:
            print(line(f"  {problem.hint}"), file=sys.stderr)
