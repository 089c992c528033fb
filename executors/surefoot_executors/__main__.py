"""`python -m surefoot_executors KIND...` serves built-in kinds."""

import sys
from typing import Any

import click

from surefoot.options import program, run_program
from surefoot_executors import builtin
from surefoot_executors.kit import options, process


@program(*options.EXECUTOR, options.SCRIPT_MEMORY)
@click.argument(
    "kinds",
    nargs=-1,
    required=True,
    metavar="KIND...",
    shell_complete=lambda _, __, start: [name for name in builtin.NAMES if name.startswith(start)],
)
@click.option("--linger", type=float, default=0, hidden=True)  # For local executors.
def executor(kinds: tuple[str, ...], supervised: bool, linger: float, **values: Any) -> int:
    """Run steps for an orchestrator that presents the token in SUREFOOT_EXECUTOR_TOKEN.

    KIND is script, http, sql, email or scrape. Options can be set as SUREFOOT_LISTEN,
    SUREFOOT_TLS_CERT and so on.
    """
    settings = options.settings(**values)
    process.run([builtin.load(name) for name in dict.fromkeys(kinds)], settings, supervised, linger)
    return 0


def main(argv: list[str]) -> int:
    return run_program(executor, argv, "surefoot executor")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
