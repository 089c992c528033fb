"""Which plays need not be played, since they must end like another.

A fault is absorbed if its step makes up for it alone, by a retry or a person's verdict,
and the run goes on just as it would have. A further fault after it then ends as that fault does
without it, which is played anyway. That holds only where the lost time can change nothing.
"""

import math

from surefoot_server import data
from surefoot_server.flows.model import Flow, Loop, Parallel, Scope, Subflow, WaitFor, descend
from surefoot_server.testing.cases import Case
from surefoot_server.testing.exploring.faults import Site
from surefoot_server.testing.exploring.plays import Play, Player

_READS_THE_TIME = ("Date", "started_at", "rate_limit", "on_needs_person")


class Reduction:
    def __init__(self, player: Player) -> None:
        case, flows = player.case, player.flows
        self._player = player
        self._most_faults = case.explore.faults if case.explore else 1
        self._work_limit = min(flow.timeout for flow in flows)
        self._concurrent = _concurrent_steps(flows)
        conditions = [it.source for it in case.explore.always] if case.explore else []
        mocks = [answer.written for answers in case.mocks.values() for answer in answers]
        written = data.dump([[flow.document for flow in flows], mocks])
        self._is_sound = not (
            (case.events and not _events_fit_any_delay(case, flows))
            or any("calls" in it or "attempt" in it for it in conditions)
            or any(word in written for word in _READS_THE_TIME)
            or any(
                step.total_timeout or (step.timeout and isinstance(step.body, Scope | Subflow))
                for flow in flows
                for step in flow.all_steps()
            )
        )

    def sites_to_try(self, play: Play, without_last: Play, reduce: bool) -> tuple[list[Site], int]:
        """Those after the last fault where another can tell something new, and how many not."""
        site = play.faults[-1].site
        at = [it[:2] for it in play.sites].index(site[:2]) + 1
        later = play.sites[at:]
        extra = len(play.sites) - len(without_last.sites)
        is_absorbed = (
            reduce
            and self._is_sound
            and extra >= 0
            and site.id not in self._concurrent
            and len(self._player.usual_answers(site.path, site.id)) == 1
            and sum(it.takes for it in play.sites) * self._most_faults < self._work_limit
            and all(it.path == site.path for it in later[:extra])
            and [it.path for it in later[extra:]] == [it.path for it in without_last.sites[at:]]
            and _ending(play) == _ending(without_last)
        )
        return (later[:extra], len(later) - extra) if is_absorbed else (later, 0)


def _events_fit_any_delay(case: Case, flows: list[Flow]) -> bool:
    """An event is kept, so a run's only wait gets it in time however late that wait begins."""
    steps = [step for flow in flows for step in flow.all_steps()]
    waits = [step for step in steps if step.kind in ("wait_for", "approval") or step.wait_after]
    if len(waits) != 1 or waits[0] not in flows[0].steps or not isinstance(waits[0].body, WaitFor):
        return False
    limit = waits[0].body.timeout or math.inf
    return isinstance(limit, int | float) and all(
        "send" in event.written and event.at < limit for event in case.events
    )


def _ending(play: Play) -> str:
    seen = [play.seen[name] for name in ("status", "output", "error")]
    return data.sketch([*seen, sorted(play.seen["effects"].items()), sorted(play.step_results)])


def _concurrent_steps(flows: list[Flow]) -> set[str]:
    """The ids of those that may run beside another step, where a delay changes the order."""
    found = set()
    for flow in flows:
        for step in flow.all_steps():
            if isinstance(step.body, Parallel) or (
                isinstance(step.body, Loop) and step.body.at_once > 1
            ):
                found |= {inner.id for inner in descend((step,))}
                if any(isinstance(inner.body, Subflow) for inner in descend((step,))):
                    found |= {it.id for other in flows for it in other.all_steps()}
    return found
