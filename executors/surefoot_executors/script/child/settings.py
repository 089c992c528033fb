"""The settings of a process and of the standard library that a script may change."""

from __future__ import annotations

import _locale
import _signal  # type: ignore[import-not-found]  # `signal` would make an enum of each value.
import gc
import os
import sys
import time
from contextlib import suppress
from functools import partial

from surefoot_executors.script.child import log_levels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# When a setting is put back. Finalizers run after the first stage, and before the last.
LOG_HANDLERS, INTERPRETER, PROCESS = STAGES = range(3)

_SIGNALS = sorted(_signal.valid_signals())
_LOGGER = {"level": 0, "propagate": True, "disabled": False, "handlers": [], "filters": []}
_DECIMAL = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp", "traps", "flags")


class Setting:
    """`read` gives a copy. With `read=object`, which never compares equal, it is always written."""

    def __init__(
        self, read: Callable[[], Any], write: Callable[[Any], object], stage: int = INTERPRETER
    ) -> None:
        self.read = read
        self.write = write
        self.stage = stage


def _attributes(module: Any) -> list[Setting]:
    """Covers assignments such as `sys.stdout = …`, and functions that set a global variable."""
    variables = vars(module)

    def write(saved: dict[str, Any]) -> None:
        variables.update(saved)
        for name in variables.keys() - saved.keys():
            del variables[name]

    return [Setting(variables.copy, write)]


def _items(module: Any, name: str, then: Callable[[], object] = tuple) -> Setting:
    def write(saved: list[Any]) -> None:
        getattr(module, name)[:] = saved
        then()

    return Setting(lambda: list(getattr(module, name)), write)


def _sys(_: Any) -> list[Setting]:
    alarm = _signal.ITIMER_REAL
    return [
        Setting(partial(_signal.getitimer, alarm), lambda _: _signal.setitimer(alarm, 0)),
        Setting(lambda: tuple(map(_signal.getsignal, _SIGNALS)), _set_signal_handlers),
        Setting(
            partial(_signal.pthread_sigmask, _signal.SIG_BLOCK, ()),
            partial(_signal.pthread_sigmask, _signal.SIG_SETMASK),
        ),
        *_attributes(sys),
        _items(sys, "path"),
        _items(sys, "argv"),
        Setting(sys.getrecursionlimit, sys.setrecursionlimit),
        Setting(sys.get_int_max_str_digits, sys.set_int_max_str_digits),
        Setting(gc.isenabled, lambda enabled: gc.enable() if enabled else gc.disable()),
    ]


def _set_signal_handlers(saved: tuple[Any, ...]) -> None:
    for number, handler in zip(_SIGNALS, saved, strict=True):
        if _signal.getsignal(number) != handler:
            _signal.signal(number, handler)


def _os(_: Any) -> list[Setting]:
    locale = partial(_locale.setlocale, _locale.LC_ALL)
    return [
        Setting(_working_folder, os.chdir, PROCESS),
        # Going through the mapping would cost more than all the other settings together.
        Setting(os.environ._data.copy, _set_environment, PROCESS),  # type: ignore[attr-defined]
        Setting(_umask, os.umask, PROCESS),
        Setting(locale, locale, PROCESS),
    ]


def _working_folder() -> str | None:
    try:
        return os.getcwd()  # noqa: PTH109
    except FileNotFoundError:
        return None


def _set_environment(saved: dict[bytes, bytes]) -> None:
    for name in os.environb.keys() - saved.keys():
        del os.environb[name]
    os.environb.update(saved.items() - os.environb.items())
    time.tzset()


def _umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def _warnings(warnings: Any) -> list[Setting]:
    return [
        *_attributes(warnings),
        _items(warnings, "filters"),
        Setting(object, lambda _: warnings._filters_mutated()),  # Shows each warning once more.
    ]


def _threading(threading: Any) -> list[Setting]:
    log_levels.install_in_threading(threading)
    return _attributes(threading)


def _logging(logging: Any) -> list[Setting]:
    log_levels.install_in_logging(logging)
    manager = logging.root.manager

    def loggers() -> list[Any]:
        known = list(manager.loggerDict.values())
        return [logging.root, *(it for it in known if isinstance(it, logging.Logger))]

    def read() -> dict[Any, dict[str, Any]]:
        return {
            it: {"level": it.level, "propagate": it.propagate, "disabled": it.disabled}
            | {"handlers": it.handlers[:], "filters": it.filters[:]}
            for it in loggers()
            if it.level or it.handlers or it.filters or it.disabled or not it.propagate
        }

    def write(saved: dict[Any, dict[str, Any]]) -> None:
        for logger in loggers():
            for name, value in (_LOGGER | saved.get(logger, {})).items():
                setattr(logger, name, value[:] if isinstance(value, list) else value)
        logging.root.setLevel(logging.root.level)  # Clears every logger's cache of levels.

    def close_new(saved: list[Any]) -> None:
        logging.shutdown([it for it in logging._handlerList if it not in saved])

    def flush_all(_: object) -> None:
        for reference in logging._handlerList[::-1]:
            if handler := reference():
                with suppress(OSError, ValueError):  # As `logging.shutdown` does.
                    handler.flush()

    return [
        Setting(logging._handlerList.copy, close_new, LOG_HANDLERS),
        Setting(object, flush_all, LOG_HANDLERS),
        Setting(read, write),
        Setting(lambda: manager.disable, logging.disable),
        *_attributes(logging),
    ]


def _decimal(decimal: Any) -> list[Setting]:
    context = decimal.getcontext()

    def read() -> dict[str, Any]:
        fields = {name: getattr(context, name) for name in _DECIMAL}
        return fields | {"traps": context.traps.copy(), "flags": context.flags.copy()}

    def write(saved: dict[str, Any]) -> None:
        for name, value in saved.items():
            setattr(context, name, value)

    return [Setting(read, write)]


# By the module that must be loaded first. Each function is called once, when that has happened.
BY_MODULE: dict[str, Callable[[Any], list[Setting]]] = {
    "sys": _sys,
    "os": _os,
    "builtins": _attributes,
    "warnings": _warnings,
    "threading": _threading,
    "logging": _logging,
    "decimal": _decimal,
    "random": lambda random: [Setting(object, lambda _: random.seed())],
    "socket": lambda socket: [Setting(socket.getdefaulttimeout, socket.setdefaulttimeout)],
    "asyncio.events": _attributes,  # The thread's event loop.
    "tempfile": _attributes,  # Its folder, which it reads from the environment once.
    "urllib.request": _attributes,  # The installed opener, with its cookies and passwords.
}
