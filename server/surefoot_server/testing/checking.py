"""All that `surefoot test` does with one case."""

from collections.abc import Callable

from surefoot_server.expressions import Sandbox
from surefoot_server.testing.cases import Case
from surefoot_server.testing.exploring import Exploration, explore
from surefoot_server.testing.playing import Result, play


def check(
    case: Case, sandbox: Sandbox, on_progress: Callable[[int, int], None] = lambda *_: None
) -> tuple[Result, Exploration | None]:
    """A case is explored only once it passes as it is written."""
    result = play(case, sandbox)
    if result.failures or case.explore is None or "refused" in case.expect:
        return result, None
    explored = explore(case, case.read_flows(), sandbox, on_progress)
    found = explored.counterexample
    return Result(found.failures, found.timeline) if found else result, explored
