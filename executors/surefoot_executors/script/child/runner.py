"""Runs the script once for each request: its top level, its `main`, and then its exit.

The channel carries lines. In: the arguments of `Runner`, then those of each call, all as JSON.
Out: `ready`, then for each call `output`, `unusable` or `failure`, a space and JSON. `last ` before
a reply means that the call is over only when this process has exited, which it does once the
executor has closed the channel. `pure ` means that the script only computed, and wrote no file.
After a last reply, `lost ` and a message say that the exit could not flush a file.
"""

from __future__ import annotations

import gc
import json
import os
import resource
import sys
from contextlib import suppress
from types import CodeType, CoroutineType

from surefoot_executors.script.child import decimals, log_levels, replies
from surefoot_executors.script.child.cleanup import Cleanup
from surefoot_executors.script.child.inputs import Inputs
from surefoot_executors.script.child.own_files import OwnFiles
from surefoot_executors.script.child.purity import Purity
from surefoot_executors.script.child.starting_state import StartingState
from surefoot_executors.script.child.unclosed import UnclosedFiles


def serve(channel: int) -> None:
    """Returns when Python is to exit in its usual way."""
    with (
        open(channel, "rb", closefd=False) as requests,
        open(channel, "wb", closefd=False) as answers,
    ):
        runner = Runner(**json.loads(requests.readline()))
        reply, reusable = "ready", True
        while reusable:
            answers.write(f"{reply}\n".encode())
            answers.flush()
            if not (request := requests.readline()):
                os._exit(0)  # It is retired, and the last call left nothing to do.
            reply, reusable = runner.call(request.decode())
        answers.write(f"last {reply}\n".encode())
        answers.flush()
        requests.readline()
    runner.unclosed.report_to(channel)


class Runner:
    def __init__(
        self, folder: str, path: str, include: list[str], uses_decimal: bool, memory_mib: int
    ) -> None:
        self._pid = os.getpid()
        self._folder = folder
        self._path = path
        self._uses_decimal = uses_decimal
        self._memory_mib = memory_mib
        self._code: CodeType | None = None
        self._purity: Purity | None = None
        with suppress(ValueError):  # The limit that the executor runs under is lower still.
            resource.setrlimit(resource.RLIMIT_DATA, (memory_mib * 2**20,) * 2)
        sys.argv = [path]
        log_levels.install()
        self.unclosed = UnclosedFiles()
        state = self._state = StartingState()
        self._files = OwnFiles(folder, path, include, on_import=state.disown_import)
        self._cleanup = Cleanup(state, self._files)
        self._inputs = Inputs()
        state.save()

    def call(self, request: str) -> tuple[str, bool]:
        """The reply, and whether this process can take another call."""
        reusable = False
        try:
            self._inputs.read(request)
            reply = self._state.new_context().run(self._run, self._inputs)
            self._inputs.clear()  # The script may have put its own objects among them.
            was_pure = self._purity is not None and self._purity.holds()
            reusable = self._cleanup.run(was_pure) and self.unclosed.loss is None
            return f"pure {reply}" if was_pure and reusable else reply, reusable
        finally:
            if not reusable:
                gc.unfreeze()  # Python's exit has to finalize every object.

    def _run(self, inputs: Inputs) -> str:
        main = None
        try:
            main = self._run_top_level()
            arguments = decimals.arguments_for(main, inputs) if self._uses_decimal else None
            output = main(**(arguments or inputs.values))
            if isinstance(output, CoroutineType):
                import asyncio

                output = asyncio.run(output)
        except BaseException as error:
            if os.getpid() != self._pid:  # A fork of the script only exits, with its own status.
                raise
            return self._explain(error, main, inputs)
        if os.getpid() != self._pid:
            sys.exit()
        return replies.output(output, inputs)

    def _run_top_level(self) -> replies.Main:
        if self._code is None:
            with open(self._path, "rb") as file:  # noqa: PTH123
                self._code = compile(file.read(), self._path, "exec", dont_inherit=True)
            self._purity = Purity(self._code)
        namespace = self._files.new_namespace()
        exec(self._code, namespace)
        main: replies.Main | None = namespace.get("main")
        if not callable(main):
            raise NameError("the script defines no function named 'main'")
        return main

    def _explain(self, error: BaseException, main: replies.Main | None, inputs: Inputs) -> str:
        if isinstance(error, SystemExit) and _is_success(error.code):
            return "output null"
        if isinstance(error, MemoryError):
            error.__traceback__ = None  # Its frames hold the memory.
            message = f"MemoryError: the script went past its limit of {self._memory_mib:,} MiB"
            return replies.failure("script_failed", message, "possible", type="MemoryError")
        if isinstance(error, decimals.NotANumber):
            message = f"main takes '{error}' as a Decimal, but `with` gives what is not a number"
            return replies.failure("invalid_input", message, "none", input=str(error))
        if main is not None and (misfit := replies.misfit(error, main, inputs.values)):
            return misfit
        return replies.exception(error, self._folder)


def _is_success(exit_code: object) -> bool:
    return exit_code is None or (isinstance(exit_code, int) and exit_code == 0)
