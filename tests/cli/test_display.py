import io
import os
import pty
from contextlib import closing, suppress
from datetime import timedelta

import pytest
from rich.console import Console

from surefoot.records import Attempt, Error, LogEntry, LoopProgress, Step, Update, Wait
from surefoot_cli.display import phrases
from surefoot_cli.display.lines import LineView
from surefoot_cli.display.live import LiveView
from surefoot_cli.display.tree import Tree

DOWN = Error(code="down", message="the service is down", step_id="send")


def iteration(index, status="success", **fields):
    path = f"send[{index}]"
    return Step(
        path=path, id="send", status=status, parent_path="each", position=index + 1, **fields
    )


def loop(done, total):
    return Step(path="each", status="running", loop=LoopProgress(total=total, at_once=5, ok=done))


@pytest.fixture
def frame():
    """Draws an update on a screen of 12 lines."""
    console = Console(file=io.StringIO(), width=100, height=12)

    def draw(*steps, logs=()):
        with console.capture() as screen:
            view.show(Update(steps=steps, logs=logs))
            console.print(view.frame())
        return screen.get()

    with closing(LiveView(console)) as view:
        yield draw


def test_a_long_loop_keeps_its_failures_and_its_latest_iterations_only():
    tree = Tree()
    for index in range(2000):
        tree.add(iteration(index, "running"))
        tree.add(
            iteration(index, "failed_continued", error=DOWN) if index == 7 else iteration(index)
        )
    tree.add(loop(2000, 2000))
    assert [(depth, step.path) for depth, step in tree.rows()] == [
        (0, "each"),
        *((1, f"send[{index}]") for index in (7, 1995, 1996, 1997, 1998, 1999)),
    ]


def test_news_of_an_earlier_try_does_not_replace_the_present_one():
    tree = Tree()
    tree.add(Step(path="a", tries="group:2", status="running", position=5))
    tree.add(Step(path="a", status="failed", position=1))
    assert [step.status for _, step in tree.rows()] == ["running"]


def test_a_loop_has_a_bar_and_counts(frame):
    assert "██████░░░░░░░░░░░░░░ 37 of 120 done · 120 items, 5 at a time" in frame(loop(37, 120))


def test_a_retry_wait_counts_down(frame):
    wait = Wait(reason="retry", until=phrases.now() + timedelta(minutes=5, seconds=30))
    screen = frame(iteration(0, "waiting", wait=wait, attempts=(Attempt(number=1, error=DOWN),)))
    assert "Waiting to retry, attempt 2 in 5 min" in screen
    assert "attempt 1: the service is down [down]" in screen


def test_a_tall_tree_fits_the_screen_and_keeps_what_is_running(frame):
    done = [Step(path=f"s{n}", status="success", position=n) for n in range(1, 500)]
    screen = frame(Step(path="slow", status="running"), *done)
    assert len(screen.splitlines()) < 12
    assert "slow" in screen
    assert "491 more steps" in screen


def test_data_is_neither_markup_nor_an_escape(frame):
    text = "[bold]x[/nothing] :smile: \x1b]0;title\x07 \u202e"
    entry = LogEntry(time=phrases.now(), path="a", text=text)
    screen = frame(Step(path="a", status="failed", error=Error(message=text)), logs=(entry,))
    assert screen.count("[bold]x[/nothing] :smile: \\u001b]0;title\\u0007 \\u202e") == 2


def test_plain_lines_tell_each_thing_once(capsys):
    view, failed = LineView(), Attempt(number=1, error=DOWN)
    waiting = iteration(0, "waiting", wait=Wait(reason="retry"), attempts=(failed,))
    for step in (waiting, waiting, iteration(0, attempts=(failed, Attempt(number=2)))):
        view.show(Update(steps=(step,)))
    assert capsys.readouterr().out.splitlines() == [
        "send[0]: attempt 1: the service is down [down]",
        "send[0]: Waiting to retry",
        "send[0]: Succeeded on attempt 2",
    ]


def test_a_terminal_gets_the_tree_in_colour_and_its_cursor_back(shell):
    file = shell.flow("tty", {"id": "no", "fail": {"code": "no", "message": "on purpose"}})
    screen, terminal = pty.openpty()
    env = {"TERM": "xterm-256color", "NO_COLOR": ""}
    process = shell.spawn("run", file, stdout=terminal, env=env)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as reader, suppress(OSError):
        while part := reader.read(4096):
            shown += part
    assert process.wait() == 1
    assert "\x1b[31m✗" in shown.decode()
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")


def test_plain_lines_leave_out_what_says_nothing_new(capsys):
    view, now = LineView(), phrases.now()
    note = LogEntry(time=now, level="info", path="send", text="Attempt 1 failed")
    view.show(Update(steps=(Step(path="send", status="running"),), logs=(note,)))
    view.show(Update(steps=(Step(path="send", status="skipped", ended_at=now),)))
    assert capsys.readouterr().out == "send: Skipped\n"
