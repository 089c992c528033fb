"""One attempt's log, cut in the middle to stay within its limit."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from google.protobuf.timestamp_pb2 import Timestamp

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.kit.values import byte_length, printable

MAX_BYTES = 2**20
MAX_LINE_CHARS = 2**16
_LINE_OVERHEAD = 40  # A line's number, time and level on the wire.
_ROOM_FOR_MARK = 200
LEVELS = ("debug", "info", "warning", "error")
_OTHER_NAMES = {"trace": "debug", "warn": "warning", "critical": "error", "fatal": "error"}


class _Line(NamedTuple):
    number: int
    time_ns: int
    level: str
    text: str
    size: int

    def message(self) -> pb.LogLine:
        seconds, nanos = divmod(self.time_ns, 10**9)
        at = Timestamp(seconds=seconds, nanos=nanos)
        return pb.LogLine(number=self.number, time=at, level=self.level, text=self.text)


class Log:
    """The first half of the limit is kept for good. The rest holds the latest lines."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._start: list[_Line] = []
        self._end: deque[_Line] = deque()
        self._size = 0
        self._count = 0
        self._closed = False
        self._followers: list[Callable[[], object]] = []

    def add(self, text: str, level: str) -> None:
        text = printable(text)
        if level not in LEVELS:
            level = str(level).lower()
            level = level if level in LEVELS else _OTHER_NAMES.get(level, "info")
        with self._lock:
            if not self._closed:
                for at in range(0, len(text) or 1, MAX_LINE_CHARS):
                    self._add(text[at : at + MAX_LINE_CHARS], level)

    def _add(self, text: str, level: str) -> None:
        size = byte_length(text) + _LINE_OVERHEAD
        self._count += 1
        self._size += size
        if not self._end and self._size <= MAX_BYTES // 2:
            self._start.append(_Line(self._count, time.time_ns(), level, text, size))
            self._wake_followers()
            return
        self._end.append(_Line(self._count, time.time_ns(), level, text, size))
        while self._size > MAX_BYTES - _ROOM_FOR_MARK:
            self._size -= self._end.popleft().size

    def when_written(self, callback: Callable[[], object]) -> None:
        """Calls back once, on the writer's thread, when there is a line to follow."""

        def unless_empty() -> None:
            if self._start:
                callback()

        with self._lock:
            if self._start:
                callback()
            elif not self._closed:
                self._followers.append(unless_empty)

    def _wake_followers(self) -> None:
        while self._followers:
            self._followers.pop()()

    def close(self) -> list[pb.LogLine]:
        """Ends the log and gives all that was kept of it."""
        with self._lock:
            self._closed = True
            self._wake_followers()
        lines = self._start.copy()
        if cut := self._count - len(self._start) - len(self._end):
            mark = f"[{cut:,} lines cut here: the log is limited to 1 MiB]"
            lines.append(_Line(len(lines) + 1, self._end[0].time_ns, "warning", mark, 0))
        return [line.message() for line in (*lines, *self._end)]

    async def follow(self) -> AsyncIterator[list[pb.LogLine]]:
        """Gives the lines that no cut can remove, as they are written, until the log ends."""
        loop = asyncio.get_running_loop()
        changed = asyncio.Event()
        sent = 0
        while True:
            with self._lock:
                lines, closed = self._start[sent:], self._closed
                if not lines and not closed:
                    changed.clear()
                    self._followers.append(lambda: loop.call_soon_threadsafe(changed.set))
            if lines:
                sent += len(lines)
                yield [line.message() for line in lines]
            elif closed:
                return
            else:
                await changed.wait()
