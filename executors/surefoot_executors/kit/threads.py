"""Threads for blocking work, each used again once it is free.

ThreadPoolExecutor will not do: its size would be a hidden capacity, and a thread of it that is
stuck on a silent server would hold up the executor's exit.
"""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
_Inbox: TypeAlias = "SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]]"

_MOST_IDLE = 64
_idle: list[_Inbox] = []


def in_thread(work: Callable[[], T], *, new: bool = False) -> asyncio.Future[T]:
    """Begins at once. Cancelling the future does not stop the work.

    A `new` thread serves this work alone, so that what it leaves there reaches no other.
    """
    result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    if new:
        threading.Thread(target=_run, args=[work, result], daemon=True).start()
        return result
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], daemon=True).start()
    inbox.put((work, result))
    return result


def _serve(inbox: _Inbox) -> None:
    while True:
        _run(*inbox.get())
        if len(_idle) >= _MOST_IDLE:
            return
        _idle.append(inbox)


def _run(work: Callable[[], T], result: asyncio.Future[T]) -> None:
    try:
        settle = partial(result.set_result, work())
    except BaseException as error:
        settle = partial(result.set_exception, error)
    with suppress(RuntimeError):  # The loop has closed.
        result.get_loop().call_soon_threadsafe(lambda: None if result.done() else settle())
