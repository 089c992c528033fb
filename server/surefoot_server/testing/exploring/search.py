"""A breadth-first search, so the first play that breaks a condition has the fewest faults."""

from collections.abc import Callable

from surefoot_server.expressions import Sandbox
from surefoot_server.flows.model import Flow
from surefoot_server.testing.cases import Case
from surefoot_server.testing.exploring.faults import Fault, faults_at
from surefoot_server.testing.exploring.plays import Play, Player
from surefoot_server.testing.exploring.reduction import Reduction
from surefoot_server.testing.exploring.report import Exploration, counterexample

MOST_PLAYS = 10_000


def explore(
    case: Case,
    flows: list[Flow],
    sandbox: Sandbox,
    on_progress: Callable[[int, int], None] = lambda played, known: None,
    reduce: bool = True,
) -> Exploration:
    """`on_progress` is told how many plays are done, and how many are known of so far."""
    assert case.explore
    player, result, most_faults = Player(case, flows, sandbox), Exploration(), case.explore.faults
    reduction, only = Reduction(player), case.explore.only
    calm = player.play(())
    failing = _note(result, calm, case)
    level = [(calm, fault) for site in calm.sites for fault in faults_at(site, only, ())]
    for depth in range(1, most_faults + 1):
        level, following = _within_limit(level, result, depth), []
        known = result.plays + len(level)
        for before, fault in level:
            play = player.play((*before.faults, fault))
            found = _note(result, play, case)
            if found and (failing is None or _size(found) < _size(failing)):
                failing = found
            if depth < most_faults:
                sites, skipped = reduction.sites_to_try(play, before, reduce)
                result.skipped += skipped
                following += [
                    (play, it) for site in sites for it in faults_at(site, only, play.faults)
                ]
            on_progress(result.plays, known)
        level = following
    if failing:
        result.counterexample = counterexample(player, player.play(failing.faults, True))
    return result


def _note(result: Exploration, play: Play, case: Case) -> Play | None:
    """Gives the play if it fails the case. With no conditions, a doubled effect does."""
    assert case.explore
    fails = bool(play.broken or play.mistakes or (play.doubled and not case.explore.always))
    result.add(play, fails)
    return play if fails else None


def _size(play: Play) -> tuple[int, int]:
    return len(play.faults), len(play.sites)


def _within_limit(
    level: list[tuple[Play, Fault]], result: Exploration, depth: int
) -> list[tuple[Play, Fault]]:
    room = MOST_PLAYS - result.plays
    if len(level) <= room:
        return level
    result.left_out += len(level) - room
    result.sampled_from = result.sampled_from or depth
    return [level[index * len(level) // room] for index in range(room)]
