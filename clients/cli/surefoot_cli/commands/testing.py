"""`surefoot test`."""

import sys
import textwrap
import time
from collections.abc import Callable, Coroutine
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from surefoot.options import FILE, nonempty
from surefoot_cli.app import command
from surefoot_cli.display.text import line
from surefoot_cli.errors import UsageError
from surefoot_cli.settings import CLIENT, Settings

if TYPE_CHECKING:
    from surefoot_server.testing.cases import Case
    from surefoot_server.testing.exploring import Exploration
    from surefoot_server.testing.playing import Result

_PROGRESS_EVERY = 2.0


@command(CLIENT)
@click.argument("files", type=FILE, nargs=-1, metavar="FILE...")
@click.option("--from-run", type=nonempty, metavar="RUN", help="Print a test that reproduces it.")
@click.option("--explore", "explore_all", is_flag=True, help="Try every fault in every case.")
def test(
    settings: Settings, files: tuple[Path, ...], from_run: str | None, explore_all: bool
) -> int | Coroutine[Any, Any, None]:
    """Run flow tests in virtual time."""
    if bool(files) == bool(from_run):
        raise UsageError("give either test files or --from-run")
    return _print_case(settings, from_run) if from_run else _test(settings, files, explore_all)


async def _print_case(settings: Settings, run_id: str) -> None:
    from surefoot_cli import connection, reports, reproducing
    from surefoot_server.flows import read_document

    async with connection.connect(settings) as client:
        text = await reproducing.case_of_run(client, run_id)
    if settings.json:
        await reports.print_json(read_document(text.encode(), "the test").data)
    else:
        print(text)


def _test(settings: Settings, files: tuple[Path, ...], explore_all: bool) -> int:
    from surefoot_cli.real_scripts import RealScripts
    from surefoot_server import data
    from surefoot_server.expressions import Sandbox
    from surefoot_server.problems import Problem, Refused
    from surefoot_server.testing.cases import Explore, read_cases
    from surefoot_server.testing.checking import check

    cases: list[Case] = []
    problems: list[Problem] = []
    for path in files:
        try:
            cases += read_cases(path)
        except Refused as refused:
            problems += refused.problems
    if problems:
        raise Refused(*problems)

    results = []
    with closing(Sandbox(blocking=True)) as sandbox, closing(RealScripts()) as scripts:
        for case in cases:
            explore = case.explore or (Explore() if explore_all else None)
            played = replace(case, explore=explore, run_script=scripts.run)
            results.append(check(played, sandbox, _progress(case)))
            if not settings.json:
                _print(case, *results[-1])
    failed = sum(bool(result.failures) for result, _ in results)
    passed = len(results) - failed
    if settings.json:
        reports = [_describe(case, *found) for case, found in zip(cases, results, strict=True)]
        print(data.dump({"passed": passed, "failed": failed, "cases": reports}))
    else:
        print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


def _progress(case: "Case") -> Callable[[int, int], None]:
    told_at = time.monotonic()

    def tell(played: int, known: int) -> None:
        nonlocal told_at
        if time.monotonic() - told_at >= _PROGRESS_EVERY:
            told_at = time.monotonic()
            print(line(f"{case.name}: {played:,} of {known:,} plays so far"), file=sys.stderr)

    return tell


def _print(case: "Case", result: "Result", explored: "Exploration | None") -> None:
    from surefoot.words import count

    name = case.name + (f": {count(explored.plays, 'play')}" if explored else "")
    heading = f"FAILED  {name} ({case.file}:{case.line})" if result.failures else f"ok      {name}"
    details = [*result.failures, *(explored.lines() if explored else ())]
    if result.timeline and not explored:
        details += ["Timeline:", *result.timeline]
    print("\n".join(map(line, [heading, *(f"        {it}" for it in details)])), flush=True)
    if explored and explored.counterexample:
        print(f"\n{textwrap.indent(explored.counterexample.text, '  ')}\n", flush=True)


def _exploration(explored: "Exploration") -> dict[str, object]:
    endings = {
        step: {
            kind: [{"status": it, "person": person} for it, person in sorted(cell)]
            for kind, cell in row.items()
        }
        for step, row in explored.endings.items()
    }
    report = {
        "plays": explored.plays,
        "left_out": explored.left_out,
        "endings": endings,
        "twice": list(explored.doubled),
        "repeated": list(explored.repeated),
    }
    return report | ({"counterexample": found.case} if (found := explored.counterexample) else {})


def _describe(case: "Case", result: "Result", explored: "Exploration | None") -> dict[str, object]:
    return {
        "name": case.name,
        "file": case.file,
        "line": case.line,
        "passed": not result.failures,
        "failures": result.failures,
        "timeline": [event.strip() for event in result.timeline],
        **(_exploration(explored) if explored else {}),
    }
