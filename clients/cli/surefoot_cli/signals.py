"""Runs an async command so that a signal ends it in good order.

A signal cancels the command, which then drains any orchestrator that it holds. The next signal
cuts the drain short.
"""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")


@dataclass
class _State:
    received: list[int] = field(default_factory=list)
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
    """From now on a signal calls `hurry`. Two already received do so at once, and return True."""
    _state.hurry = hurry
    if hurried := len(_state.received) > 1:
        hurry()
    return hurried


async def _supervise(command: Coroutine[Any, Any, T]) -> T:
    task = asyncio.ensure_future(command)
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` has to keep working.
        numbers.append(signal.SIGHUP)
    for number in numbers:
        asyncio.get_running_loop().add_signal_handler(number, _receive, number, task)
    return await task


def _receive(number: int, task: asyncio.Task[Any]) -> None:
    _state.received.append(number)
    if _state.hurry:
        _state.hurry()
    elif _state.on_ctrl_c and _state.received == [signal.SIGINT]:
        _state.on_ctrl_c()
    else:
        task.cancel()
