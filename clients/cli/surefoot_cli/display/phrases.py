"""Runs, steps and log lines in words, for both the tree and the plain lines."""

from datetime import datetime

from surefoot import words
from surefoot.records import Attempt, Error, LogEntry, LoopProgress, Run, Step, Wait
from surefoot_cli.display.text import line, lines


def now() -> datetime:
    return datetime.now().astimezone()


def run_status(run: Run) -> str:
    is_told = run.waits and run.status in ("queued", "waiting") and not run.cancelling
    return words.run_status(run, now()) + _awaited(run.waits[0] if is_told else None)


def step_status(step: Step) -> str:
    return words.step_status(step, now()) + _awaited(None if step.ended else step.wait)


def _awaited(wait: Wait | None) -> str:
    if wait and wait.message and wait.reason in ("event", "concurrency", "rate_limit", "executor"):
        return f" ({line(wait.message, 400)})"
    return ""


def step_label(step: Step) -> str:
    name = f" ({step.name})" if step.name not in ("", step.id) else ""
    return line(step.path + name + (f" [try {step.tries}]" if step.tries else ""), 200)


def took(step: Step) -> str:
    return words.step_duration(step, now())


def elapsed(start: datetime | None, end: datetime | None) -> str:
    return words.elapsed(start, end, now())


def loop(progress: LoopProgress) -> list[str]:
    parts = [words.loop_progress(progress.done, progress.total)]
    if progress.done != progress.ok:
        parts.append(
            words.loop_counts(progress.ok, progress.failed, progress.skipped, progress.cached)
        )
    return [*parts, words.loop_size(progress.total, progress.at_once)]


def error(failure: Error) -> str:
    return f"{line(failure.message, 500)} [{line(failure.code, 100)}]"


def failed_attempt(step: Step, attempt: Attempt) -> str | None:
    if attempt.error is None:
        return None
    settled = f" (reconciled as {attempt.decision.verdict})" if attempt.decision else ""
    return f"{words.attempt_name(step, attempt)}: {error(attempt.error)}{settled}"


def ending(step: Step) -> list[str]:
    """What its attempts do not tell of why a step failed."""
    if step.error is None:
        return []
    told = any(each.error and each.error.message == step.error.message for each in step.attempts)
    notes = [error(step.error)] if step.error.step_id in (None, step.id) and not told else []
    return [*notes, *words.why_it_ended(step)]


def log_lines(entry: LogEntry) -> list[str]:
    source = line(entry.path or "run", 200)
    level = "" if entry.level == "info" else f"{entry.level}: "
    return [f"{source} | {level}{text}" for text in lines(entry.text)]
