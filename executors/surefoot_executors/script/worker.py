"""The executor's end of one worker process, whose program is in child/."""

import asyncio
import json
import os
import signal
import socket
import time
from contextlib import ExitStack, suppress

from surefoot_executors.kit import Failure
from surefoot_executors.script.child import replies
from surefoot_executors.script.files import Files, Script
from surefoot_executors.script.launcher import Launcher
from surefoot_executors.script.printed import LogLine, Printed


class NeverStarted(Exception):
    """The worker was gone before it had read the request."""


class Worker(asyncio.Protocol):
    def __init__(self, launcher: Launcher, script: Script) -> None:
        """Starts the process. Raises OSError."""
        self._loop = asyncio.get_running_loop()
        self.started_at = time.monotonic()
        self.usable = True
        # Done once the process and all its descendants are gone.
        self.gone: asyncio.Future[None] = self._loop.create_future()
        self._script = script
        self._transport: asyncio.Transport | None = None
        self._received = bytearray()
        self._reply: asyncio.Future[str | None] | None = None
        self._last_reply = ""  # It counts only once the process has exited.
        self._status: int | None = None
        self._left_request_unread = False
        with ExitStack() as on_failure, ExitStack() as theirs:
            self._files = Files(script)
            on_failure.callback(self._files.remove)
            # The channel's far end stays open here too, to show what a dead worker left unread.
            self._channel, self._far_end = map(on_failure.enter_context, socket.socketpair())
            self._lifeline, lifeline = socket.socketpair()
            on_failure.enter_context(self._lifeline)
            theirs.enter_context(lifeline)
            printed, output = os.pipe()
            on_failure.callback(os.close, printed)
            theirs.callback(os.close, output)
            launcher.launch(self._files.root, [output, self._far_end.fileno(), lifeline.fileno()])
            on_failure.pop_all()
        self._printed = Printed(printed)
        self._loop.add_reader(self._lifeline.fileno(), self._hear_keeper)

    async def connect(self) -> None:
        """Gives the worker its script, and waits until it can take a call."""
        self._transport, _ = await self._loop.create_unix_connection(
            lambda: self, sock=self._channel
        )
        script = self._script
        setup = {
            "folder": str(self._files.folder),
            "path": str(self._files.script),
            "include": [name for name, _ in script.include],
            "uses_decimal": "Decimal" in script.code
            or any(b"Decimal" in content for _, content in script.include),
            "memory_mib": script.memory_mib,
        }
        said: list[str] = []
        if await self._ask(json.dumps(setup), lambda line, _: said.append(line)) is None:
            self._transport.abort()
            message = " ".join([f"a worker {self._ending()} while starting.", *said[-1:]])
            raise Failure("script_failed", message, retryable=True, effect="none")

    async def call(self, arguments: str, log: LogLine) -> str:
        """Runs the script. If cancelled, this ends only when nothing of the worker is left."""
        if not self.usable:
            raise NeverStarted
        reply = await self._ask(arguments, log)
        if reply is not None:
            return reply
        if self._left_request_unread:
            raise NeverStarted
        when = " after main had returned" if self._last_reply else ""
        raise Failure("script_failed", f"the script's process {self._ending()}{when}")

    def retire(self) -> None:
        """Lets the process exit. What the script started in the background goes on."""
        assert self._transport is not None
        if self.usable:
            self.usable = False
            self._transport.write_eof()

    def end(self) -> None:
        """Tells the keeper to end everything. The executor's death does the same."""
        self.usable = False
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    async def _ask(self, request: str, log: LogLine) -> str | None:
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
            if failure := self._last_failure():  # It says more than that the exit took too long.
                return failure
            raise
        finally:
            self._printed.finish()

    def data_received(self, data: bytes) -> None:
        self._received += data
        if data.endswith(b"\n"):
            reply = self._received[:-1].decode()
            self._received.clear()
            if reply.startswith("pure "):
                self._answer(reply.removeprefix("pure "))
            elif reply.startswith("last "):
                self._last_reply = reply.removeprefix("last ")
                self.retire()
            elif reply.startswith("lost "):
                if not self._last_failure():
                    loss = reply.removeprefix("lost ")
                    self._last_reply = replies.failure("script_failed", loss, "possible")
            else:
                self._answer(self._checked(reply))

    def _answer(self, reply: str | None) -> None:
        if self._reply is not None and not self._reply.done():
            self._reply.set_result(reply)

    def _last_failure(self) -> str | None:
        return self._last_reply if self._last_reply.startswith("failure ") else None

    def _checked(self, reply: str) -> str:
        """A call whose files would vanish with the worker is no success."""
        if not self._files.are_changed():
            return reply
        self.retire()
        if reply.startswith("output ") and (written := self._files.written()):
            return replies.unusable(
                "script_failed",
                f"the script wrote {written[0]!r} into the folder of `__file__` and the included "
                "files, which is not kept. Write to the working folder, under a name that is not "
                "included, or to a path that `with` gives",
            )
        return reply

    def _hear_keeper(self) -> None:
        said = self._lifeline.recv(16)
        if not said:
            self._on_gone()
        elif self._status is None:
            self._on_exit(int(said))

    def _on_exit(self, status: int) -> None:
        was_retired, self.usable, self._status = not self.usable, False, status
        if status or not was_retired:
            self.end()
        elif self._last_reply:
            # What the process said as it exited may be next in this turn of the loop.
            self._loop.call_soon(lambda: self._answer(self._checked(self._last_reply)))

    def _on_gone(self) -> None:
        self.usable = False
        self._loop.remove_reader(self._lifeline.fileno())
        with suppress(BlockingIOError):
            self._left_request_unread = bool(self._far_end.recv(1, socket.MSG_DONTWAIT))
        if self._transport is not None:
            self._left_request_unread |= self._transport.get_write_buffer_size() > 0
            self._transport.abort()
        self._far_end.close()
        self._lifeline.close()
        self._printed.close()
        self._files.remove()
        self.gone.set_result(None)
        self._answer(self._last_failure())

    def _ending(self) -> str:
        if self._status is None:  # The keeper, which would have told, has gone too.
            return "ended"
        if self._status < 0:
            return f"was ended by signal {-self._status} ({signal.strsignal(-self._status)})"
        return f"exited with status {self._status}"
