"""A run as a tree that repaints in a terminal, with its log scrolling by above."""

import errno
import threading
import time
from collections.abc import Iterator
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from surefoot import words
from surefoot.records import LoopProgress, Run, Step, Update
from surefoot_cli.display import phrases
from surefoot_cli.display.text import line
from surefoot_cli.display.tree import Tree

AMBER = "color(214)"
# Each status has a mark and words of its own, so colour is never the only sign.
_LOOKS = {
    "queued": ("·", "dim"),
    "waiting": ("◷", "cyan"),
    "success": ("✓", "green"),
    "cached": ("≡", "blue"),
    "skipped": ("–", "dim"),
    "failed": ("✗", "red"),
    "failed_continued": ("!", AMBER),
    "completed_with_errors": ("!", AMBER),
    "failed_handled": ("↳", AMBER),
    "stopped_flow": ("■", "cyan"),
    "outcome_unknown": ("?", "bold magenta"),
    "cancelled": ("⊘", "dim"),
    "undone": ("↶", "dim"),
}
_LOG_STYLES = {"warning": AMBER, "error": "red"}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAMES_A_SECOND = 8
_BAR_WIDTH = 20
_LABEL_WIDTH = 32


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit here, before the orchestrator has drained."""
        raise BrokenPipeError(errno.EPIPE, "the reader has gone")


def open_console(stream: TextIO) -> Console:
    return _Console(file=stream, markup=False, emoji=False, highlight=False)


def print_tree(console: Console, run: Run | None, tree: Tree) -> None:
    for text in (*_heading(run), *_draw(tree.rows())):
        console.print(text, soft_wrap=True)


class LiveView:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._run: Run | None = None
        self._tree = Tree()
        self._lock = threading.Lock()  # rich repaints from a thread of its own.
        self._live = Live(
            console=console,
            get_renderable=self.frame,
            refresh_per_second=_FRAMES_A_SECOND,
            transient=True,
            redirect_stdout=False,
        )
        self._live.start()

    def show(self, update: Update) -> None:
        with self._lock:
            self._run = update.run or self._run
            for step in update.steps:
                self._tree.add(step)
        if update.logs:
            logged = (
                Text("\n".join(phrases.log_lines(entry)), _LOG_STYLES.get(entry.level, "dim"))
                for entry in update.logs
            )
            self._console.print(Text("\n").join(logged), soft_wrap=True)

    def close(self) -> None:
        self._live.stop()
        with self._lock:
            print_tree(self._console, self._run, self._tree)

    def frame(self) -> Group:
        """As much of the tree as fits the screen, with the steps that are going first in line."""
        with self._lock:
            rows, heading = self._tree.rows(), _heading(self._run)
        room = max(self._console.height - 3, 1)
        by_need = sorted(
            range(len(rows)), key=lambda n: (rows[n][1].ended, not rows[n][1].error, -n)
        )
        shown = [rows[n] for n in sorted(by_need[:room])]
        texts = list(_draw(shown))
        if len(texts) > room:
            texts = list(_draw(shown, with_notes=False))
        if hidden := len(rows) - len(shown):
            texts.insert(0, Text(f"… {words.count(hidden, 'more step')}", "dim"))
        for text in (*heading, *texts):
            text.no_wrap, text.overflow = True, "ellipsis"
        return Group(*heading, *texts)


def _heading(run: Run | None) -> list[Text]:
    if run is None:
        return []
    heading = Text.assemble((line(run.flow), "bold"), (f" {run.version_name}, run {run.id}", "dim"))
    if not run.ended:
        heading.append(f"  {phrases.run_status(run)}", _look(run.status)[1])
    return [heading]


def _draw(rows: list[tuple[int, Step]], with_notes: bool = True) -> Iterator[Text]:
    labels = [phrases.step_label(step) for _, step in rows]
    widths = (2 * depth + len(label) for (depth, _), label in zip(rows, labels, strict=True))
    width = min(max(widths, default=0), _LABEL_WIDTH)
    for (depth, step), label in zip(rows, labels, strict=True):
        indent = "  " * depth
        mark, style = _look(step.status)
        took = phrases.took(step) if step.status != "skipped" else ""
        yield Text.assemble(
            indent,
            (mark, style),
            f" {label.ljust(width - len(indent))}  ",
            (phrases.step_status(step), style),
            (f"  {took}" if took and not step.wait else "", "dim"),
        )
        if step.loop and (with_notes or not step.ended):
            progress = " · ".join(phrases.loop(step.loop))
            yield Text.assemble(f"{indent}  ", (_bar(step.loop), style), progress)
        if with_notes:
            yield from (Text(f"{indent}    {note}", "dim") for note in _notes(step))


def _notes(step: Step) -> list[str]:
    failures = (phrases.failed_attempt(step, attempt) for attempt in step.attempts)
    return [*filter(None, failures), *phrases.ending(step)]


def _look(status: str) -> tuple[str, str]:
    spinner = _SPINNER[int(time.monotonic() * _FRAMES_A_SECOND) % len(_SPINNER)]
    return _LOOKS.get(status, (spinner, "cyan"))


def _bar(progress: LoopProgress) -> str:
    if not progress.total:
        return ""
    filled = _BAR_WIDTH * progress.done // progress.total
    return "█" * filled + "░" * (_BAR_WIDTH - filled) + " "
