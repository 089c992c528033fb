"""Holds what Surefoot says against what the counting servers saw."""

import math
from collections import Counter, defaultdict

from tests.chaos.flows import EFFECTS_PER_RUN
from tests.chaos.promises import broken_promises
from tests.chaos.trial import queued_behind_a_person

# An attempt may be given to an executor for this long after its death, before that is noticed.
_NOTICED_WITHIN = 0.5


def violations(trial):
    unended = [run.id for run in trial.reconciled.runs.values() if not run.ended]
    return [
        *_violations(trial.calm),
        *_needless_questions(trial),
        *(f"{found}, after reconciling" for found in _violations(trial.reconciled)),
        *(f"stuck: run {run_id} has not ended, after reconciling" for run_id in unended),
        *broken_promises(trial.requests, trial.reconciled.seen, trial.most_at_once),
    ]


def _violations(snapshot):
    accepted, runs, seen = set(snapshot.accepted), snapshot.runs, snapshot.seen
    yield from (f"lost: run {run_id}" for run_id in accepted - runs.keys())
    yield from (f"refused: nobody was given run {run_id}" for run_id in runs.keys() - accepted)
    yield from (f"twice: {key} took effect {len(at)} times" for key, at in seen.items() if at[1:])

    behind = queued_behind_a_person(runs)
    for run in runs.values():
        steps = snapshot.steps[run.id]
        is_listed = run.needs_person and run.id in snapshot.to_reconcile
        if not (run.ended or is_listed or run.id in behind):
            yield f"stuck: run {run.id} is {run.status}, and not listed for reconciliation"
        has_failed = run.status == "failed" and run.error.code != "on_purpose"
        tried = sum(not key.endswith("-undo") for key in steps)
        if run.ended and (has_failed or tried != EFFECTS_PER_RUN):
            yield f"lost: run {run.id} is {run.status} after only {list(steps)}: {run.error}"
        for key, step in steps.items():
            if step.undecided and run.id not in snapshot.to_reconcile:
                yield f"hidden: {key} is undecided, and its run is not listed"
            if not step.undecided and (step.status in ("success", "undone")) != (key in seen):
                yield f"untrue: {key} is {step.status}, and took effect {seen.get(key, 'never')}"

    recorded = {key for steps in snapshot.steps.values() for key in steps}
    yield from (f"hidden: {key} took effect with no step" for key in seen.keys() - recorded)


def _needless_questions(trial):
    """An outcome that a living executor knows is collected, so no person is asked for it."""
    if all(fault.hits_orchestrator for fault in trial.faults):
        yield from (f"needless: run {it} waits for a person" for it in trial.calm.to_reconcile)
    kills = [fault for fault in trial.faults if fault.kind == "SIGKILL"]
    for steps in trial.calm.steps.values():
        for key, step in steps.items():
            last = step.attempts[-1] if step.undecided else None
            if not last or last.error.code != "executor_lost" or last.late_result:
                continue
            began, ended = last.started_at.timestamp(), last.ended_at.timestamp()
            if "cannot be reached" in last.error.message:
                ended = math.inf  # It may have died before it could give a late result.
            if not any(
                _ran_on(kill.victim, last)
                and kill.struck_at <= ended
                and began <= kill.over_at + _NOTICED_WITHIN
                for kill in kills
            ):
                yield f"needless: {key} waits for a person, though its executor lived"


def struck(trial):
    """Each fault, with the attempts of its victim's whose side effects were just being served."""
    seen, steps = trial.calm.seen, trial.calm.steps.values()
    served = [
        (attempt, window)
        for by_key in steps
        for key, step in by_key.items()
        for attempt in step.attempts
        for window in seen.get(key, ())
    ]
    for fault in trial.faults:
        at, victim = fault.struck_at, fault.victim
        yield (
            fault,
            [
                attempt
                for attempt, (began, ended) in served
                if began <= at <= ended
                and attempt.started_at.timestamp() <= at <= attempt.ended_at.timestamp()
                and (fault.hits_orchestrator or _ran_on(victim, attempt))
            ],
        )


def report(trial):
    calm, rows = trial.calm, defaultdict(Counter)
    for fault, attempts in struck(trial):
        rows[fault.label].update(
            faults=1,
            landed=bool(attempts),
            attempts=len(attempts),
            collected=sum(one.error is None or _source(one) == "late_result" for one in attempts),
        )
    steps = {key: step for by_key in calm.steps.values() for key, step in by_key.items()}
    attempts = [attempt for step in steps.values() for attempt in step.attempts]
    undecided = [key for key, step in steps.items() if step.undecided]
    sources = Counter(map(_source, attempts))
    lines = [f"{'':30}{'faults':>8}{'in mid-effect':>15}{'attempts hit':>14}{'collected':>11}"]
    for label, row in sorted(rows.items()):
        counts = f"{row['faults']:8}{row['landed']:15}{row['attempts']:14}{row['collected']:11}"
        lines.append(f"{label:30}{counts}")
    figures = {
        "requests refused": trial.tries["refused"],
        "webhooks unanswered": trial.tries["unanswered"],
        "runs accepted": len(calm.accepted),
        "runs ended with no person": sum(run.ended for run in calm.runs.values()),
        "runs listed for reconciliation": len(calm.to_reconcile),
        "attempts failed with no effect": sum(one.effect == "none" for one in attempts),
        "unknown outcomes": sum(one.effect == "unknown" for one in attempts),
        "  settled by a late result": sources["late_result"],
        "  settled by asking": sources["ask"],
        "  left to a person": len(undecided),
        "    since the executor died": sum(
            steps[key].attempts[-1].error.code == "executor_lost" for key in undecided
        ),
        "    that had taken effect": sum(key in calm.seen for key in undecided),
        "runs ended after reconciling": sum(run.ended for run in trial.reconciled.runs.values()),
        "side effects in all": sum(map(len, trial.reconciled.seen.values())),
        "  undos": sum(key.endswith("-undo") for key in trial.reconciled.seen),
        "events taken": sum(key.endswith("-event") for key in trial.reconciled.seen),
        "runs under a limit": sum(
            request.flow in ("in-turn", "limited", "paced") for request in trial.requests
        ),
        "violations": len(violations(trial)),
    }
    return "\n".join([*lines, "", *(f"{name:32}{value:6,}" for name, value in figures.items())])


def _ran_on(victim, attempt):
    return victim.address in (attempt.executor, attempt.executor.partition(":")[0])


def _source(attempt):
    return attempt.decision and attempt.decision.source
