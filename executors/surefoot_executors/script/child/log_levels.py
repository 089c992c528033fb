"""Marks the lines that `logging`, warnings and uncaught errors print with their level.

The marks travel in the same pipe as all other output, which keeps the lines in order.
"""

from __future__ import annotations

import _thread
import os
import sys
import warnings
from functools import wraps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MARK = "\0surefoot:{}\0"

_thread_state = _thread._local()


def install() -> None:
    for stream in (sys.stdout, sys.stderr):
        _mark_writes(stream)
    _give_level(sys, "unraisablehook", lambda *_: "error")
    _give_level(warnings, "_showwarnmsg", lambda *_: "warning")


def install_in_threading(threading: Any) -> None:
    _give_level(threading, "excepthook", lambda *_: "error")


def install_in_logging(logging: Any) -> None:
    def level(handler: object, record: Any) -> str:
        if record.levelno >= logging.WARNING:
            return "error" if record.levelno >= logging.ERROR else "warning"
        return "info" if record.levelno >= logging.INFO else "debug"

    _give_level(logging.Handler, "handle", level)


def _give_level(owner: object, name: str, level: Callable[..., str]) -> None:
    """Whatever the function prints in its own thread gets the level."""
    function = getattr(owner, name)

    @wraps(function)
    def with_level(*arguments: Any, **named: Any) -> Any:
        outer = getattr(_thread_state, "level", None)
        _thread_state.level = level(*arguments, **named)
        try:
            return function(*arguments, **named)
        finally:
            _thread_state.level = outer

    setattr(owner, name, with_level)


def _mark_writes(stream: Any) -> None:
    write, descriptor = stream.write, stream.fileno()
    pipe = os.fstat(descriptor)

    def write_marked(text: str) -> int:
        level = getattr(_thread_state, "level", None)
        # The script may have pointed the descriptor at a file of its own.
        if level is None or not os.path.samestat(os.fstat(descriptor), pipe):
            return write(text)  # type: ignore[no-any-return]
        mark = MARK.format(level)
        write((mark + text.replace("\n", f"\n{mark}")).removesuffix(mark))
        return len(text)

    stream.write = write_marked
