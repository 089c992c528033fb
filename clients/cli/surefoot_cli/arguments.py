"""The commands and their arguments."""

import argparse
from typing import Any

from surefoot_cli import settings
from surefoot_cli.options import (
    Parser,
    Setting,
    UsageError,
    assignment,
    filled,
    path,
    positive,
    text,
)
from surefoot_cli.settings import CLIENT, DRIVER

_EPILOG = """\
Options can be set as SUREFOOT_DATA, SUREFOOT_SERVER, SUREFOOT_TOKEN and so on.
Exit status: 0 success or skipped, 1 failed or cancelled, 2 refused,
3 completed with errors, 4 the run needs a person."""


def parse(argv: list[str]) -> argparse.Namespace:
    """Also sets `given`, the names of the settings that were typed rather than found."""
    args = _parser().parse_args(argv)
    if "module" not in args:
        raise UsageError(f"the options of `{args.command}` go after it")
    args.given = set(vars(args))
    for setting in (*settings.OUTPUT, *DRIVER, *settings.SERVICE):
        if setting.name not in args.given:
            value = setting.from_environment() if setting in args.settings else setting.default
            setattr(args, setting.name, value)
    if "data" in args.given and "server" not in args.given:
        args.server = None  # What was typed wins over SUREFOOT_SERVER.
    return args


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *unused: Any) -> None:
        from importlib.metadata import version

        print(f"surefoot {version('surefoot')}")
        parser.exit()


def _parser() -> Parser:
    parser = Parser(
        prog="surefoot",
        description="A workflow orchestrator for work that can fail.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    for setting in (*settings.OUTPUT, *CLIENT):
        setting.add_to(parser)
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True
    )

    def command(name: str, module: str, summary: str, known: tuple[Setting, ...] = ()) -> Parser:
        made = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        made.set_defaults(module=module, settings=(*settings.OUTPUT, *known))
        group = made.add_argument_group("settings (each has a SUREFOOT_* variable)")
        for setting in (*settings.OUTPUT, *known):
            setting.add_to(group)
        return made

    run = command("run", "running", "publish a flow file and run it", DRIVER)
    run.add_argument("file", type=path, metavar="FILE")
    _add_inputs(run)
    _add_files(command("validate", "checking", "check flow files and explain their steps"))
    _add_files(command("test", "testing", "run flow tests in virtual time"))
    _add_files(command("publish", "flows", "store flows as new versions", CLIENT))
    start = command("start", "running", "start a run of a published flow", DRIVER)
    start.add_argument("flow", type=filled, metavar="NAME")
    _add_inputs(start)
    _add_wait(start)

    _add_filters(command("runs", "history", "list runs, newest first", CLIENT))
    show = _add_run(command("show", "history", "show a run and its steps", CLIENT))
    show.add_argument("--step", type=filled, metavar="PATH", help="show one step in full")
    _add_run(command("watch", "running", "follow a run until it ends", DRIVER))
    logs = _add_run(command("logs", "history", "print a run's log", DRIVER))
    logs.add_argument("--step", type=filled, metavar="PATH", help="only this step's lines")
    logs.add_argument("-f", "--follow", action="store_true", help="go on until the run ends")

    _add_wait(_add_run(command("cancel", "running", "stop a run", DRIVER)))
    _add_wait(_add_run(command("resume", "running", "go on with a failed run", DRIVER)))
    _add_wait(_add_run(command("replay", "running", "start a new run with its inputs", DRIVER)))
    _add_answer(command("approve", "running", "answer an approval step", DRIVER))
    _add_verdict(command("reconcile", "running", "settle an unknown outcome", DRIVER))

    service = (*settings.SERVICE, *settings.CONNECTION, *settings.EXECUTION)
    command("serve", "serving", "run the orchestrator", service)
    commands.add_parser("executor", help="run an executor on its own")
    commands.add_parser("conformance", help="check an executor against the contract")
    command("flows", "flows", "list the published flows", CLIENT)
    command("executors", "operating", "list the executors and their load", CLIENT)
    backup = command("backup", "operating", "copy the state while runs go on", CLIENT)
    backup.add_argument("file", type=path, metavar="FILE")
    command("schema", "checking", "print the schema of flow files")
    return parser


def _add_files(parser: Parser) -> None:
    parser.add_argument("files", nargs="+", type=path, metavar="FILE")


def _add_run(parser: Parser) -> Parser:
    parser.add_argument("run", type=filled, metavar="RUN")
    return parser


def _add_wait(parser: Parser) -> None:
    parser.add_argument(
        "--wait", action="store_true", help="follow the run until it ends or needs a person"
    )


def _add_inputs(parser: Parser) -> None:
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument(
        "--input",
        type=assignment,
        metavar="NAME=VALUE",
        help="an input, read by its declared type; repeatable",
        **repeatable,
    )
    parser.add_argument(
        "--inputs", type=path, metavar="FILE", help="inputs as JSON or YAML", **repeatable
    )
    parser.add_argument(
        "--var", type=assignment, metavar="NAME=TEXT", help="a variable; repeatable", **repeatable
    )
    parser.add_argument("--no-cache", action="store_true", help="take no result from the cache")


def _add_filters(parser: Parser) -> None:
    parser.add_argument("--flow", type=filled, metavar="NAME", help="only runs of this flow")
    parser.add_argument("--status", type=filled, help="only runs with this status, such as failed")
    parser.add_argument("--to-reconcile", action="store_true", help="only with an unknown outcome")
    parser.add_argument("--to-approve", action="store_true", help="only with an open approval")
    parser.add_argument(
        "--limit", type=positive, metavar="N", help="default: 50 on a terminal, otherwise all"
    )


def _add_answer(parser: Parser) -> None:
    _add_run(parser).add_argument("path", type=filled, metavar="PATH")
    parser.add_argument("--reject", action="store_true", help="fail the step instead")
    parser.add_argument("--by", type=text, metavar="NAME", help="default: your login name")
    parser.add_argument("--comment", type=text, default="", metavar="TEXT")
    _add_wait(parser)


def _add_verdict(parser: Parser) -> None:
    _add_run(parser).add_argument("path", type=filled, metavar="PATH")
    parser.add_argument("verdict", choices=("succeeded", "failed", "retry"))
    parser.add_argument("--output", type=text, metavar="JSON", help="with succeeded: its output")
    parser.add_argument("--note", type=text, default="", metavar="TEXT", help="what you found")
    parser.add_argument(
        "--attempt", type=positive, metavar="N", help="refuse unless this attempt is undecided"
    )
    _add_wait(parser)
