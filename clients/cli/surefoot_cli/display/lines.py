"""A run as plain lines, for a pipe or a file: one for each thing that happens."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from surefoot.records import LogEntry, Step, Update
from surefoot_cli.display import phrases
from surefoot_cli.display.text import line


@dataclass
class _Told:
    """What has been printed about a step that is still going."""

    attempt: int = 0
    state: object = None


class LineView:
    def __init__(self) -> None:
        self._told: dict[tuple[str, str | None], _Told] = {}
        self._introduced = False

    def show(self, update: Update) -> None:
        text = []
        if update.run and not self._introduced:
            self._introduced = True
            text.append(line(f"{update.run.flow} {update.run.version_name}, run {update.run.id}"))
        if update.run and update.run.status == "queued" and update.run.waits:
            text.append(phrases.run_status(update.run))
        # An update has steps and log lines apart, and they read best in the order of their times.
        logs = [entry for entry in update.logs if not _is_told_by_its_step(entry)]
        events = [(entry.time, phrases.log_lines(entry)) for entry in logs]
        for step in update.steps:
            label = phrases.step_label(step)
            time = step.ended_at or _last_change(step) or phrases.now()
            events.append((time, [f"{label}: {news}" for news in self._news(step)]))
        for _, told in sorted(events, key=lambda event: event[0]):
            text += told
        if text:
            print("\n".join(text), flush=True)

    def close(self) -> None:
        self._told.clear()

    def _news(self, step: Step) -> Iterator[str]:
        key = step.path, step.tries
        told = self._told.pop(key, None) or _Told()
        for attempt in step.attempts:
            if attempt.number > told.attempt and (failure := phrases.failed_attempt(step, attempt)):
                told.attempt = attempt.number
                yield failure
        progress = phrases.loop(step.loop) if step.loop else []
        if step.ended:
            took = phrases.took(step) if step.attempts else ""
            yield "; ".join(filter(None, [phrases.step_status(step), *progress, took]))
            yield from phrases.ending(step)
            return
        self._told[key] = told
        state = step.status, step.wait, len(step.attempts), _tenths(step)
        # In a loop, the start of each step would only double the output.
        began = step.status == "running" and (step.attempts or step.loop) and "[" not in step.path
        is_news = step.wait or step.undecided or began
        if state != told.state and is_news:
            told.state = state
            yield "; ".join([phrases.step_status(step), *progress])


def _is_told_by_its_step(entry: LogEntry) -> bool:
    """The orchestrator's own note of a retry."""
    return entry.level == "info" and not entry.attempt and bool(entry.path)


def _last_change(step: Step) -> datetime | None:
    if not step.attempts:
        return step.started_at
    return step.attempts[-1].ended_at or step.attempts[-1].started_at


def _tenths(step: Step) -> int:
    return 10 * step.loop.done // (step.loop.total or 100) if step.loop else 0
