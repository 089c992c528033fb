"""Runs an async command so that a signal ends it in good order.

A signal cancels the command, which then drains any orchestrator that it holds. The next signal
cuts the drain short, if someone can have meant that by it.
"""

import asyncio
import os
import signal
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")

# Wrappers such as `timeout` pass a signal on to a process that gets it through its group as well.
_ECHO_SECONDS = 0.1


@dataclass
class _State:
    received: list[int] = field(default_factory=list)
    received_at: float = 0
    # The standard streams that were a terminal at the start.
    terminals: list[int] = field(default_factory=list)
    on_ctrl_c: Callable[[], object] | None = None
    hurry: Callable[[], object] | None = None
    farewell: str | None = None


_state = _State()  # One for the process, as signals are.


def run(command: Coroutine[Any, Any, T]) -> T:
    """Raises KeyboardInterrupt(signal, farewell) if a signal ended the command."""
    try:
        return uvloop.run(_supervise(command))
    except asyncio.CancelledError:
        if not _state.received:
            raise
        raise KeyboardInterrupt(_state.received[-1], _state.farewell) from None


def set_farewell(hint: str | None) -> None:
    """What to tell the user if a signal ends the command from now on."""
    _state.farewell = hint


@contextmanager
def first_ctrl_c(action: Callable[[], object]) -> Iterator[None]:
    """Gives the first Ctrl-C another meaning."""
    _state.on_ctrl_c = action
    try:
        yield
    finally:
        _state.on_ctrl_c = None


def start_draining(hurry: Callable[[], object]) -> bool:
    """Has a second signal, or Ctrl-C from now on, call `hurry`. True if one has done so already."""
    _state.hurry = hurry
    if hurried := _is_asked_twice():
        hurry()
    return hurried


async def _supervise(command: Coroutine[Any, Any, T]) -> T:
    task = asyncio.ensure_future(command)
    _state.terminals = list(filter(os.isatty, (1, 2)))
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` has to keep working.
        numbers.append(signal.SIGHUP)
    for number in numbers:
        asyncio.get_running_loop().add_signal_handler(number, _receive, number, task)
    return await task


def _receive(number: int, task: asyncio.Task[Any]) -> None:
    now = time.monotonic()
    if _state.received[-1:] == [number] and now - _state.received_at < _ECHO_SECONDS:
        return
    _state.received.append(number)
    _state.received_at = now
    if number == signal.SIGHUP:
        _discard_output_to_closed_terminal()
    if _state.hurry:
        if number == signal.SIGINT or _is_asked_twice():
            _state.hurry()
    elif _state.on_ctrl_c and _state.received == [signal.SIGINT]:
        _state.on_ctrl_c()
    else:
        task.cancel()


def _is_asked_twice() -> bool:
    """Hangups do not count: a closed terminal sends one, and its shell sends another."""
    return sum(number != signal.SIGHUP for number in _state.received) > 1


def _discard_output_to_closed_terminal() -> None:
    """Every write to it would fail, and could end the command before it has drained."""
    for descriptor in _state.terminals:
        if not os.isatty(descriptor):
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, descriptor)
            os.close(nowhere)
