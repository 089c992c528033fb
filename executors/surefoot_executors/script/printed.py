"""Turns a worker's standard output and error into log lines."""

import asyncio
import codecs
import io
import os
import re
from collections.abc import Callable
from typing import TypeAlias

from surefoot_executors.kit.log import LEVELS, MAX_LINE_CHARS
from surefoot_executors.script.child.log_levels import MARK

# Takes a line and its level.
LogLine: TypeAlias = Callable[[str, str], object]

_PIPE_BYTES = 2**16
_MARK = re.compile(MARK.format(f"({'|'.join(LEVELS)})"))
# The default format of `logging`. A Python that the script starts does not mark its lines.
_LOGGED = re.compile(r"(?:(WARNING)|ERROR|CRITICAL):[\w.]+:")


class Printed:
    def __init__(self, descriptor: int) -> None:
        self.log: LogLine | None = None
        self._pipe = io.FileIO(descriptor)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        os.set_blocking(self._pipe.fileno(), False)
        asyncio.get_running_loop().add_reader(self._pipe.fileno(), self._read)

    def finish(self) -> None:
        """Logs all that was printed before the reply. Later output belongs to no attempt."""
        self._read()
        if self.log is not None and self._unfinished:
            text, level = _unmarked(self._unfinished)
            if text:
                self.log(text, level)
        self._unfinished, self.log = "", None

    def close(self) -> None:
        self._read()
        asyncio.get_running_loop().remove_reader(self._pipe.fileno())
        self._pipe.close()

    def _read(self) -> None:
        try:
            data = os.read(self._pipe.fileno(), _PIPE_BYTES)
        except (BlockingIOError, ValueError):  # It is empty, or closed.
            return
        if not data:
            asyncio.get_running_loop().remove_reader(self._pipe.fileno())
        elif self.log is not None:
            *lines, self._unfinished = (self._unfinished + self._decoder.decode(data)).split("\n")
            for line in lines:
                self.log(*_unmarked(line.removesuffix("\r")))
            if len(self._unfinished) > MAX_LINE_CHARS:
                text, level = _unmarked(self._unfinished)
                self.log(text, level)
                self._unfinished = MARK.format(level)


def _unmarked(line: str) -> tuple[str, str]:
    """The line's text, and the highest level of its pieces."""
    unmarked, *pieces = _MARK.split(line)
    if not pieces:
        logged = _LOGGED.match(line)
        return line, "info" if not logged else "warning" if logged[1] else "error"
    levels = pieces[::2] + (["info"] if unmarked else [])
    return unmarked + "".join(pieces[1::2]), max(levels, key=LEVELS.index)
