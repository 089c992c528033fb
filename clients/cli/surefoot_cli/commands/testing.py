"""`surefoot test`."""

import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot_cli import parameters
from surefoot_cli.app import command
from surefoot_cli.display.text import line
from surefoot_cli.settings import OFFLINE, Settings

if TYPE_CHECKING:
    from surefoot_server.testing.cases import Case
    from surefoot_server.testing.playing import Result


@command(OFFLINE)
@parameters.files
def test(settings: Settings, files: tuple[Path, ...]) -> int:
    """Run flow tests in virtual time."""
    from surefoot_server.expressions import Sandbox
    from surefoot_server.problems import Problem, Refused
    from surefoot_server.testing.cases import read_cases
    from surefoot_server.testing.playing import play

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
    with closing(Sandbox(blocking=True)) as sandbox:
        for case in cases:
            results.append(play(case, sandbox))
            if not settings.json:
                _print(case, results[-1])
    failed = sum(bool(result.failures) for result in results)
    passed = len(results) - failed
    if settings.json:
        reports = list(map(_describe, cases, results))
        print(json.dumps({"passed": passed, "failed": failed, "cases": reports}))
    else:
        print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


def _print(case: "Case", result: "Result") -> None:
    if not result.failures:
        print(line(f"ok      {case.name}"), flush=True)
        return
    lines = [f"FAILED  {case.name} ({case.file}:{case.line})"]
    lines += [f"        {failure}" for failure in result.failures]
    lines += [f"        {event}" for event in ["Timeline:", *result.timeline] if result.timeline]
    print("\n".join(map(line, lines)), flush=True)


def _describe(case: "Case", result: "Result") -> dict[str, object]:
    return {
        "name": case.name,
        "file": case.file,
        "line": case.line,
        "passed": not result.failures,
        "failures": result.failures,
        "timeline": [event.strip() for event in result.timeline],
    }
