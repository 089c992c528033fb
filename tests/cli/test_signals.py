"""Only a person who asks twice makes a command leave an attempt in flight."""

import os
import signal
from signal import SIGHUP, SIGINT, SIGTERM

import pytest

from surefoot_cli import signals
from tests.cli.shell import SUREFOOT, finish, read_until

NEXT = {"id": "next", "transform": "done"}


def assert_drained(shell):
    (run,) = shell.json("runs")
    step = shell.json("show", run["id"])["steps"][0]
    assert (step["status"], step["output"]) == ("success", "through")


def test_closing_the_terminal_drains(shell):
    screen, terminal = os.openpty()
    file = shell.flow("it", shell.gated_step(), NEXT)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    # The first terminal that a session's leader opens becomes the one that controls it.
    script = f'exec 3<>{os.ttyname(terminal)}; exec "$@"'
    command = ("-c", script, "sh", SUREFOOT, "run", file)
    process = shell.spawn(*command, program="sh", env={"TERM": "xterm"}, **streams)
    os.close(terminal)
    with os.fdopen(screen) as shown:
        read_until(shown, "at the gate")
    with (shell.folder / "gated").open("w") as gate:
        for _ in range(2):
            process.send_signal(SIGHUP)
            assert shell.json("runs")[0]["status"] == "running"
        gate.write("through")
    assert process.wait() == 128 + SIGHUP
    assert_drained(shell)


def test_a_hangup_and_a_stop_drain(shell):
    process = shell.spawn("run", shell.flow("it", shell.gated_step(), NEXT))
    read_until(process.stdout, "at the gate")
    process.send_signal(SIGHUP)
    read_until(process.stderr, "Waiting for 1 attempt")
    process.send_signal(SIGTERM)
    assert shell.json("runs")[0]["status"] == "running"
    shell.open_gate()
    finish(process, status=128 + signal.SIGTERM)
    assert_drained(shell)


@pytest.mark.parametrize(
    ("received", "hurries"),
    [
        ({0: SIGHUP, 1: SIGHUP}, False),
        ({0: SIGTERM, 1: SIGHUP}, False),
        ({0: SIGTERM}, False),
        ({0: SIGTERM, 0.01: SIGTERM}, False),
        ({0: SIGTERM, 1: SIGTERM}, True),
        ({0: SIGHUP, 1: SIGINT}, True),
    ],
)
def test_which_signals_cut_a_drain_short(monkeypatch, received, hurries):
    calls = []
    monkeypatch.setattr(signals, "_state", signals._State())
    signals.start_draining(lambda: calls.append("hurry"))
    for second, number in received.items():
        monkeypatch.setattr(signals.time, "monotonic", lambda second=second: second)
        signals._receive(number, task=None)
    assert bool(calls) == hurries
