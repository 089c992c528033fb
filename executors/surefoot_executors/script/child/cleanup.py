"""Ends a call as Python's exit would, where that can be done without exiting.

For most scripts Python's exit only closes log handlers and finalizes objects. Whatever else a
script leaves (a thread, an exit handler, an open file) is not imitated: the process really exits.
"""

from __future__ import annotations

import _thread
import atexit
import gc
import os
import resource
import sys

from surefoot_executors.script.child.settings import INTERPRETER, LOG_HANDLERS, PROCESS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from surefoot_executors.script.child.own_files import OwnFiles
    from surefoot_executors.script.child.starting_state import StartingState

# Their exit handlers call for no exit. Those of the first two are dealt with here. The third,
# which most HTTP clients load, only lets go of its own file of certificates.
_HARMLESS_EXIT_HANDLERS = ("logging", "weakref", "certifi.core")


class Cleanup:
    def __init__(self, state: StartingState, files: OwnFiles) -> None:
        self._state = state
        self._files = files
        self._has_exit_handlers = False
        self._watch_exit_handlers()
        self._process = _process_facts()
        self._module_count = 0
        self._freeze()

    def run(self, was_pure: bool) -> bool:
        """Whether nothing of the call is left. If not, the process has to exit."""
        try:
            return self._finalize_objects() if was_pure else self._run()
        except BaseException:  # The script broke something, such as sys.stdout.
            return False

    def _run(self) -> bool:
        if self._has_exit_handlers or _thread._count() or _chose_start_method():
            return False
        sys.stdout.flush()
        sys.stderr.flush()
        self._state.restore(LOG_HANDLERS)
        # Python's exit too collects first while all is alive. That sorts the objects so that a
        # buffer is finalized, and so flushed, before the file beneath it.
        gc.collect()
        if not self._finalize_objects():
            return False
        self._state.restore(INTERPRETER)
        self._state.restore(PROCESS)
        # A finalizer may have started a thread, or registered a handler.
        if self._has_exit_handlers or _thread._count() or _has_children() or _has_finalizers():
            return False
        return _process_facts() == self._process

    def _finalize_objects(self) -> bool:
        """Whether the script's variables are gone, or something that stays loaded holds them."""
        markers = self._files.unload()
        gc.collect()
        if any(marker() is not None for marker in markers):
            self._state.restore(INTERPRETER)  # A signal handler, say, holds its globals.
            for clear_cache in getattr(sys.modules.get("typing"), "_cleanups", ()):
                clear_cache()
            gc.collect()
            if any(marker() is not None for marker in markers):
                return False
        self._freeze()
        return True

    def _freeze(self) -> None:
        """Keeps collections quick, by leaving out the objects of modules that stay loaded."""
        if len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            gc.freeze()

    def _watch_exit_handlers(self) -> None:
        register = atexit.register

        def watched(function: Any, /, *arguments: Any, **named: Any) -> Any:
            if sys._getframe(1).f_globals.get("__name__") not in _HARMLESS_EXIT_HANDLERS:
                self._has_exit_handlers = True
            return register(function, *arguments, **named)

        atexit.register = watched


def _chose_start_method() -> bool:
    """A process can choose only once."""
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and multiprocessing.get_start_method(allow_none=True))


def _has_finalizers() -> bool:
    weakref = sys.modules.get("weakref")
    return bool(weakref and any(finalizer.atexit for finalizer in weakref.finalize._registry))


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _process_facts() -> tuple[object, ...]:
    """What a script can change, and only a new process can put right."""
    return (
        os.listdir("/dev/fd"),  # noqa: PTH208
        (os.fstat(0).st_ino, os.fstat(1).st_ino, os.fstat(2).st_ino),
        (sys.stdin.closed, sys.stdout.closed, sys.stderr.closed),
        (resource.getrlimit(resource.RLIMIT_CPU), resource.getrlimit(resource.RLIMIT_AS)),
        (os.getpriority(os.PRIO_PROCESS, 0), os.geteuid(), id(os.environ)),
    )
