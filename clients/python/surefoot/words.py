"""What statuses, waits and counts are called, on the command line and in the console alike."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta

from surefoot.records import Attempt, Interval, Run, Step, Wait

# A wait up to this long shows a countdown, and a longer one shows when it ends.
_COUNTDOWN_SECONDS = 600

# Of runs, steps and iterations.
STATUSES = {
    "queued": "Queued",
    "running": "Running",
    "waiting": "Waiting",
    "success": "Succeeded",
    "ok": "Succeeded",
    "completed_with_errors": "Completed with errors",
    "cached": "From cache",
    "skipped": "Skipped",
    "failed": "Failed",
    "failed_continued": "Failed, the flow went on",
    "failed_handled": "Failed, handled by its error path",
    "stopped_flow": "Stopped the flow",
    "outcome_unknown": "Outcome unknown (to reconcile)",
    "cancelling": "Cancelling",
    "cancelled": "Cancelled",
    "undone": "Undone",
    "dropped": "Dropped by stop_when",
}

RETRY_ENDED = {
    "attempts_exhausted": "No attempts left",
    "condition_false": "Not retried: only_if was false",
    "not_retryable": "Not retried: another attempt would fail the same way",
    "not_safe_to_repeat": "Not retried: the step is not declared safe to repeat",
    "outcome_unknown": "Not retried: the last attempt may have taken effect",
    "total_timeout": "Not retried: total_timeout ran out",
    "disabled": "Not retried: retry is turned off",
}

EFFECTS = {
    "none": "Nothing happened",
    "possible": "It failed, perhaps part way",
    "unknown": "It may have succeeded",
}

# By the wait's reason: the text without a deadline, and the text with one in place of `{}`.
_WAITS = {
    "wait_after": ("Waiting", "Waiting until {}"),
    "retry": ("Waiting to retry", "Waiting until {} to retry"),
    "approval": ("Waiting for approval", "Waiting for approval until {}"),
    "event": ("Waiting for an event", "Waiting for an event until {}"),
    "concurrency": ("Waiting for its turn", "Waiting for its turn"),
    "rate_limit": ("Waiting for a rate limit", "Waiting until {} for a rate limit"),
    "reconcile": (STATUSES["outcome_unknown"], STATUSES["outcome_unknown"]),
    "ask": ("Waiting to ask what happened", "Waiting until {} to ask what happened"),
    "executor": ("Waiting for an executor", "Waiting for an executor"),
    "executor_start": ("Starting its executor",) * 2,
    "cache": ("Waiting for the same work elsewhere", "Waiting for the same work elsewhere"),
    "circuit_breaker": ("Held by the circuit breaker", "Held by the circuit breaker until {}"),
    "paused": ("Held: the flow is paused",) * 2,
    "previous_run": ("Waiting for the previous run", "Waiting for the previous run"),
    "shutdown": ("Waiting for the server to restart",) * 2,
    "disk": ("Waiting for room on the disk",) * 2,
    "backup": ("Held: restored from a backup",) * 2,
    "missing_key": ("Held: the key to its secrets is missing",) * 2,
    "newer_data": ("Held: a newer release wrote it",) * 2,
}


def status(code: str) -> str:
    return STATUSES.get(code, code)


def run_status(run: Run, now: datetime) -> str:
    if run.cancelling and not (run.ended or run.needs_person):
        return status("cancelling")
    if run.waits and run.status in ("queued", "waiting"):
        return waiting(run.waits[0].reason, run.waits[0].until, now)
    return status(run.status)


def step_status(step: Step, now: datetime) -> str:
    if step.wait and not step.ended:
        return _step_wait(step, step.wait, now)
    plain = status(step.status)
    if step.status not in ("running", "success") or len(step.attempts) < 2:
        return plain
    name = attempt_name(step, step.attempts[-1])
    return f"{plain}, {name}" if step.status == "running" else f"{plain} on {name}"


def _step_wait(step: Step, wait: Wait, now: datetime) -> str:
    left = math.inf if wait.until is None else (wait.until - now).total_seconds()
    if left > _COUNTDOWN_SECONDS or wait.reason not in ("retry", "wait_after"):
        return waiting(wait.reason, wait.until, now)
    countdown = duration(max(1, math.ceil(left)))
    if wait.reason == "retry":
        return f"Waiting to retry, {attempt_word(step)} {len(step.attempts) + 1} in {countdown}"
    return f"{waiting(wait.reason, wait.until, now)}, {countdown} left"


def attempt_word(step: Step) -> str:
    return "try" if step.kind in ("scope", "flow") else "attempt"


def attempt_name(step: Step, attempt: Attempt) -> str:
    """Such as `attempt 2`. A resume goes on with the last try, as `try 3 (resuming 2)`."""
    if attempt_word(step) == "attempt":
        return f"attempt {attempt.number}"
    ended = (one.number for one in step.attempts if one.number < attempt.number and one.retry_at)
    began = max(ended, default=0) + 1
    return f"try {attempt.number}" + f" (resuming {began})" * (began < attempt.number)


def attempt_status(step: Step, attempt: Attempt) -> str:
    """Such as `Attempt 2: Failed`."""
    return f"{attempt_name(step, attempt).capitalize()}: {status(attempt.status)}"


def why_it_ended(step: Step) -> list[str]:
    """What a step's error does not say: the setting that failed, and why no retry followed."""
    error, notes = step.error, []
    setting = error.setting if error and error.path == step.path else None
    if setting in ("set", "stop_if", "wait_after"):
        return [f"Its work succeeded, and then `{setting}` failed", "Not retried: the work is done"]
    if setting:
        notes.append(f"`{setting}` could not be worked out")
    return [*notes, retry_ended(step.retry_ended)] if step.retry_ended else notes


def answer(step: Step) -> str:
    """How an approval that waits no longer was answered. It needs the step's output."""
    if step.error:
        return step.error.message[:1].upper() + step.error.message[1:]
    if not isinstance(step.output, dict):
        return status(step.status) if step.ended else "Answered or withdrawn"
    by, comment = step.output.get("by"), step.output.get("comment")
    return "Approved" + (f" by {by}" if by else "") + (f": {comment}" if comment else "")


def retry_ended(code: str) -> str:
    return RETRY_ENDED.get(code, code)


def waiting(reason: str, until: datetime | None, now: datetime) -> str:
    """Such as `Waiting until 14:30`, in the time zone of `now`."""
    open_ended, timed = _WAITS.get(reason, _WAITS["wait_after"])
    return open_ended if until is None else timed.format(moment(until, now))


def moment(time: datetime, now: datetime) -> str:
    """A time in the zone of `now`, with as much of the date as differs from it."""
    time = time.astimezone(now.tzinfo)
    if time.date() == now.date():
        return f"{time:%H:%M}"
    year = "" if time.year == now.year else f" {time.year}"
    return f"{time.day} {time:%b}{year} {time:%H:%M}"


def duration(seconds: float) -> str:
    """Such as `250 ms`, `1.5 s` or `2 min 5 s`."""
    if (milliseconds := round(max(seconds, 0) * 1000)) < 1000:
        return f"{milliseconds} ms"
    if (tenths := round(seconds, 1)) < 10:
        return f"{tenths:g} s"
    whole = round(seconds)
    for size, unit, lesser_size, lesser_unit in (
        (86_400, "d", 3_600, "h"),
        (3_600, "h", 60, "min"),
        (60, "min", 1, "s"),
    ):
        if whole >= size:
            rest = whole % size // lesser_size
            return f"{whole // size} {unit}" + (f" {rest} {lesser_unit}" if rest else "")
    return f"{whole} s"


def elapsed(
    start: datetime | None, end: datetime | None, now: datetime, idle: Sequence[Interval] = ()
) -> str:
    """How long something took, or has taken so far, less the `idle` times within that."""
    if start is None:
        return ""
    within = [gap for gap in idle if start <= gap.start and gap.end <= (end or now)]
    start += sum((gap.end - gap.start for gap in within), timedelta())
    if end is None:
        seconds = int((now - start).total_seconds())
        return duration(seconds) if seconds > 0 else ""
    return duration((end - start).total_seconds())


def step_duration(step: Step, now: datetime, run_ended_at: datetime | None = None) -> str:
    """Less the time for which it lay ended, until a resume."""
    return elapsed(step.started_at, step.ended_at or run_ended_at, now, step.idle)


def count(number: int, noun: str) -> str:
    """Such as `1 item` or `1,200 items`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def loop_size(total: int | None, at_once: int) -> str:
    """Such as `120 items, 5 at a time`. A `while` loop has no total."""
    if total is None:
        return "Repeats until its condition holds"
    return count(total, "item") + (f", {at_once} at a time" if at_once > 1 else "")


def loop_progress(done: int, total: int | None) -> str:
    """Such as `37 of 120 done`."""
    return f"{done:,} done" if total is None else f"{done:,} of {total:,} done"


def loop_counts(ok: int, failed: int, skipped: int, cached: int) -> str:
    """Such as `118 ok, 2 failed`."""
    others = {"failed": failed, "skipped": skipped, "from cache": cached}
    return ", ".join([f"{ok:,} ok", *(f"{n:,} {word}" for word, n in others.items() if n)])
