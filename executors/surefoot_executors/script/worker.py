"""The executor's end of one worker process, whose program is child.py."""

import asyncio
import codecs
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from surefoot_executors.kit import Failure, values
from surefoot_executors.kit.log import MAX_LINE_CHARS

_CHILD = Path(__file__).with_name("child.py")
_PIPE_BYTES = 2**16


class Script(NamedTuple):
    code: str
    file: str
    memory_mib: int


class NeverStarted(Exception):
    """The worker was gone before it had read the request."""


def environment() -> dict[str, str]:
    """The executor's environment, less Surefoot's tokens, secrets and settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("SUREFOOT_")}


class Worker(asyncio.Protocol):
    def __init__(self, python: Path, script: Script) -> None:
        """Starts the process. Raises OSError."""
        self._loop = asyncio.get_running_loop()
        self.started_at = time.monotonic()
        self._script = script
        self._transport: asyncio.Transport | None = None
        self._received = bytearray()
        self._reply: asyncio.Future[str | None] | None = None
        self._status = ""
        self._left_request_unread = False
        # Done once the process and all its descendants are gone.
        self.gone: asyncio.Future[None] = self._loop.create_future()
        with ExitStack() as on_failure, ExitStack() as theirs:
            # The channel's far end stays open here too, to show what a dead worker left unread.
            self._channel, self._far_end = map(on_failure.enter_context, socket.socketpair())
            self._lifeline, lifeline = socket.socketpair()
            on_failure.enter_context(self._lifeline)
            passed = (self._far_end.fileno(), theirs.enter_context(lifeline).fileno())
            # Not asyncio's subprocesses: uvloop forks, which is slow and unsafe beside gRPC.
            self._process = subprocess.Popen(
                [python, "-P", _CHILD, values.__file__, *map(str, passed)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=passed,
                start_new_session=True,
                env=environment()
                | {
                    "PATH": f"{python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
                    "PYTHONUNBUFFERED": "1",  # This unbuffers C's stdio as well.
                    "PYTHONIOENCODING": "utf-8:backslashreplace",
                },
            )
            on_failure.pop_all()
        self._printed = _Printed(self._process)
        self._loop.add_reader(self._lifeline.fileno(), self._on_exit)

    async def connect(self) -> None:
        """Gives the worker its script, and waits until it can take a call."""
        self._transport, _ = await self._loop.create_unix_connection(
            lambda: self, sock=self._channel
        )
        said: list[str] = []
        if await self._ask(json.dumps(self._script._asdict()), said.append) is None:
            self._transport.abort()
            message = " ".join([f"a worker {self._status} while starting.", *said[-1:]])
            raise Failure("script_failed", message, retryable=True, effect="none")

    async def call(self, arguments: str, log: Callable[[str], object]) -> str:
        """Calls `main`. If cancelled, this ends only when nothing of the worker is left."""
        if self.gone.done():
            raise NeverStarted
        reply = await self._ask(arguments, log)
        if reply is not None:
            return reply
        if self._left_request_unread:
            raise NeverStarted
        raise Failure("script_failed", f"the script's process {self._status}")

    def end(self) -> None:
        """Tells the keeper to end everything. The executor's death does the same."""
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    async def _ask(self, request: str, log: Callable[[str], object]) -> str | None:
        assert self._transport is not None
        if self.gone.done():
            return None
        reply: asyncio.Future[str | None] = self._loop.create_future()
        self._reply = reply
        self._printed.log = log
        self._transport.write(f"{request}\n".encode())
        try:
            return await reply
        except asyncio.CancelledError:
            if not reply.cancelled() and reply.result() is not None:  # The reply came first.
                return reply.result()
            self.end()
            await asyncio.shield(self.gone)
            raise
        finally:
            self._printed.finish()

    def data_received(self, data: bytes) -> None:
        self._received += data
        if data.endswith(b"\n"):
            self._answer(self._received[:-1].decode())
            self._received.clear()

    def _answer(self, reply: str | None) -> None:
        if self._reply is not None and not self._reply.done():
            self._reply.set_result(reply)

    def _on_exit(self) -> None:
        reported = self._lifeline.recv(16)
        self._loop.remove_reader(self._lifeline.fileno())
        self._process.kill()  # The keeper has said its last, so this only spares a wait.
        keeper_status = self._process.wait()
        self._status = _describe(int(reported) if reported else keeper_status)
        with suppress(BlockingIOError):
            self._left_request_unread = bool(self._far_end.recv(1, socket.MSG_DONTWAIT))
        if self._transport is not None:
            self._left_request_unread |= self._transport.get_write_buffer_size() > 0
            self._transport.abort()
        self._far_end.close()
        self._lifeline.close()
        self._printed.close()
        self.gone.set_result(None)
        self._answer(None)


def _describe(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


class _Printed:
    """Turns a worker's standard output and error into log lines."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout is not None
        self.log: Callable[[str], object] | None = None
        self._pipe = process.stdout
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        os.set_blocking(self._pipe.fileno(), False)
        asyncio.get_running_loop().add_reader(self._pipe.fileno(), self._read)

    def finish(self) -> None:
        """Logs all that was printed before the reply. Later output belongs to no attempt."""
        self._read()
        if self._unfinished and self.log is not None:
            self.log(self._unfinished)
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
            if len(self._unfinished) > MAX_LINE_CHARS:
                lines.append(self._unfinished)
                self._unfinished = ""
            for line in lines:
                self.log(line.removesuffix("\r"))
