"""The program of a script worker. It runs by path, and imports little so as to start fast.

It forks in two. The runner loads the script and calls its `main` once per request. The keeper
runs none of the user's code, so it is always free to end the runner and all its descendants,
which it does as soon as the runner exits or the executor lets go of the lifeline.

The channel carries lines. In: the script, then the arguments of each call, all as JSON.
Out: `ready`, then for each call `output`, `unusable` or `failure`, a space and JSON.
"""

from __future__ import annotations

import _thread
import ctypes
import json
import os
import resource
import signal
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import CoroutineType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from surefoot_executors.kit import values

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_MAX_ERROR_CHARS = 20_000


def start(channel: int, lifeline: int) -> NoReturn:
    # Orphans come to the keeper rather than to init, so a daemon cannot slip away.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    if runner := os.fork():
        os.close(channel)
        keep(runner, lifeline)
    else:
        os.close(lifeline)
        os.set_inheritable(channel, False)
        os.setpgid(0, 0)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        serve(channel)
    os._exit(0)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def keep(runner: int, lifeline: int) -> None:
    """Outlives the runner and its descendants, then writes the runner's exit status."""

    def end_runner_at_end_of_lifeline() -> None:
        with suppress(OSError):
            os.read(lifeline, 1)
        _kill(runner)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    _thread.start_new_thread(end_runner_at_end_of_lifeline, ())
    pid, status = os.wait()
    while pid != runner:
        pid, status = os.wait()
    _kill(-runner)
    # Each generation that dies hands its own children to the keeper.
    while children := _children():
        for child in children:
            _kill(child)
        for child in children:
            os.waitpid(child, 0)
    with suppress(OSError):
        os.write(lifeline, b"%d" % os.waitstatus_to_exitcode(status))


def _children() -> list[int]:
    if sys.platform != "linux":
        return []
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(name))
    return children


def _kill(pid: int) -> None:
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)


def serve(channel: int) -> None:
    with open(channel, "rb") as requests, open(channel, "wb", closefd=False) as replies:
        runner = Runner(**json.loads(requests.readline()))
        pid = os.getpid()
        reply = "ready"
        while os.getpid() == pid:  # A fork of the script that returns from `main` says nothing.
            replies.write(f"{reply}\n".encode())
            replies.flush()
            if not (request := requests.readline()):
                return
            reply = runner.call(json.loads(request))
            with suppress(Exception):  # The script may have replaced or closed it.
                sys.stdout.flush()


class Runner:
    def __init__(self, code: str, file: str, memory_mib: int) -> None:
        self._code = code.removeprefix("\ufeff")
        self._file = file
        self._memory_mib = memory_mib
        self._main: Callable[..., object] | None = None
        sys.argv = [file]
        with suppress(ValueError):  # The limit that the executor runs under is lower still.
            resource.setrlimit(resource.RLIMIT_DATA, (memory_mib * 2**20,) * 2)

    def call(self, arguments: dict[str, object]) -> str:
        try:
            if self._main is None:
                self._main = self._load()
            output = self._main(**arguments)
            if isinstance(output, CoroutineType):
                import asyncio

                output = asyncio.run(output)
        except MemoryError as error:
            error.__traceback__ = None  # Its frames hold the memory.
            message = f"MemoryError: the script went past its limit of {self._memory_mib:,} MiB"
            return _failure("script_failed", message, "possible", type="MemoryError")
        except BaseException as error:
            return self._misfit(error, arguments) or self._exception(error)
        return _output(output)

    def _load(self) -> Callable[..., object]:
        # Pickle and dataclasses look for a class's module by name.
        module = sys.modules["__script__"] = ModuleType("__script__")
        exec(compile(self._code, self._file, "exec", dont_inherit=True), module.__dict__)
        main: Callable[..., object] | None = getattr(module, "main", None)
        if not callable(main):
            raise NameError("the script defines no function named 'main'")
        return main

    def _misfit(self, error: BaseException, arguments: dict[str, object]) -> str | None:
        """Explains a call that failed because the arguments do not fit `main`."""
        if self._main is None or not isinstance(error, TypeError):
            return None
        import inspect

        try:
            parameters = inspect.signature(self._main).parameters.values()
        except ValueError:
            return None
        # A frame below ours is a decorator's, which may have done something.
        effect = "possible" if error.__traceback__ and error.__traceback__.tb_next else "none"
        named = {
            p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }
        missing = [n for n, p in named.items() if p.default is p.empty and n not in arguments]
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        unexpected = [name for name in arguments if name not in named and not takes_any]
        if not any(f"'{name}'" in str(error) for name in missing + unexpected):
            return None
        if missing:
            message = f"main needs the input '{missing[0]}', which `with` does not give"
            return _failure("missing_input", message, effect, input=missing[0])
        message = f"`with` gives '{unexpected[0]}', but main takes {', '.join(named) or 'nothing'}"
        return _failure("invalid_input", message, effect, input=unexpected[0])

    def _exception(self, error: BaseException) -> str:
        import io
        import linecache
        import traceback

        source = io.StringIO(self._code, newline=None).readlines()
        linecache.cache[self._file] = (len(self._code), None, source, self._file)
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != self._file:
            frames = frames.tb_next
        report = traceback.TracebackException(type(error), error, frames)
        name = type(error).__name__
        message = f"{name}: {report}".removesuffix(": ")[:_MAX_ERROR_CHARS]
        if isinstance(error, ModuleNotFoundError):
            message += ". Declare packages in a PEP 723 block (`# /// script`)"
        text = "".join(report.format()).rstrip()
        if len(text) > 2 * _MAX_ERROR_CHARS:
            text = f"{text[:_MAX_ERROR_CHARS]}\n[cut]\n{text[-_MAX_ERROR_CHARS:]}"
        return _failure("script_failed", message, "possible", type=name, traceback=text)


def _output(output: object) -> str:
    try:
        return f"output {values.to_json(output)}"
    except values.UnusableOutput as error:
        code, message = error.code, error.message
    except MemoryError:
        code, message = "result_too_large", "the output does not fit in the script's memory"
    except Exception as error:  # `main` has returned, so this must not look like its failure.
        code, message = "invalid_output", f"reading the output raised {type(error).__name__}"
    return f"unusable {json.dumps({'code': code, 'message': message})}"


def _failure(code: str, message: str, effect: str, **details: Any) -> str:
    fields = {"code": code, "message": message, "effect": effect, "details": details}
    return f"failure {json.dumps(fields)}"


if __name__ == "__main__":
    if not TYPE_CHECKING:
        values = ModuleType("values")
        SourceFileLoader("values", sys.argv[1]).exec_module(values)
    start(int(sys.argv[2]), int(sys.argv[3]))
