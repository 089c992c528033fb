"""The worker processes, shared so that a slow expression does not hold up quick ones."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from weakref import WeakValueDictionary

from surefoot_server.expressions.kept import KeptValues
from surefoot_server.expressions.protocol import LENGTH, Request, encode, frame

QUICK_WORKERS = 2
MAX_WORKERS = 8
# An expression that takes longer than this keeps its worker, and another worker takes its place.
SLOW_SECONDS = 0.1
# After this long with nothing to do, the workers end, and so let go of the values that they keep.
IDLE_SECONDS = 60.0

# All that a worker inherits of the environment: what Python may need in order to start.
_INHERITED = ("PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


_CRASHES = (-signal.SIGSEGV, -signal.SIGILL, -signal.SIGFPE)


class OutOfTime(Exception):
    """The expression used up its CPU time."""

    def __init__(self, used_kept_values: bool) -> None:
        self.used_kept_values = used_kept_values


class Crashed(Exception):
    """The expression met a bug in QuickJS, and would do so at every try."""


class WorkerLost(OSError):
    """The worker could not start, or ended through no fault of the expression."""


class Worker:
    def __init__(self, blocking: bool) -> None:
        self._kept = KeptValues()
        self._blocking = blocking
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(blocking)
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment |= {"TZ": "UTC", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        with theirs, ExitStack() as on_failure:
            on_failure.enter_context(self._socket)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "surefoot_server.expressions.worker"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the parent to deal with.
            )
            on_failure.pop_all()

    async def wait_until_ready(self) -> None:
        try:
            await self._receive()
        except (ConnectionError, EOFError):
            self.kill()
            status = self._process.returncode
            raise WorkerLost(f"an expression worker could not start: status {status}") from None

    async def ask(self, request: Request) -> bytes:
        if request.shared:
            request = self._kept.shorten(request)
        message = frame(encode(tuple(request)))
        try:
            if self._blocking:
                self._socket.sendall(message)
            else:
                await asyncio.get_running_loop().sock_sendall(self._socket, message)
            return await self._receive()
        except (ConnectionError, EOFError):
            raise self._cause_of_end(request) from None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._socket.close()

    async def _receive(self) -> bytes:
        [size] = LENGTH.unpack(await self._read(LENGTH.size))
        return await self._read(size)

    async def _read(self, size: int) -> bytes:
        chunks = []
        while size:
            most = min(size, 2**20)
            if self._blocking:
                chunk = self._socket.recv(most)
            else:
                chunk = await asyncio.get_running_loop().sock_recv(self._socket, most)
            if not chunk:
                raise EOFError
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)

    def _cause_of_end(self, request: Request) -> Exception:
        self.kill()
        status = self._process.returncode
        if status == -signal.SIGPROF:
            return OutOfTime(bool(request.use))
        if status in _CRASHES:
            return Crashed(signal.Signals(-status).name)
        return WorkerLost(f"an expression worker ended with status {status}")


class Pool:
    def __init__(self, blocking: bool) -> None:
        self._blocking = blocking
        self._closed = False
        self._workers: set[Worker] = set()
        self._idle: list[Worker] = []
        self._idle_timer: asyncio.TimerHandle | None = None
        self._places = asyncio.Semaphore(MAX_WORKERS)
        self._quick_places = asyncio.Semaphore(QUICK_WORKERS)
        # One runaway expression, met by many runs at once, must not take every worker.
        self._places_by_source = WeakValueDictionary[str, asyncio.Semaphore]()

    async def ask(self, request: Request) -> bytes:
        try:
            return await self._ask(request)
        except (WorkerLost, Crashed):
            # It may have been killed from outside, and an expression is safe to repeat.
            self._retire_idle()
            return await self._ask(request)

    def close(self) -> None:
        self._closed = True
        self._retire_idle()
        for worker in self._workers:
            worker.kill()  # The task that is using it closes its socket.

    async def _ask(self, request: Request) -> bytes:
        if self._blocking:
            return await self._exchange(await self._take(), request)
        share = self._places_by_source.setdefault(request.source, asyncio.Semaphore(QUICK_WORKERS))
        async with share, self._places:
            await self._quick_places.acquire()
            is_quick = True

            def make_way() -> None:
                nonlocal is_quick
                if is_quick:
                    is_quick = False
                    self._quick_places.release()

            try:
                worker = await self._take()
                timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, make_way)
                try:
                    return await self._exchange(worker, request)
                finally:
                    timer.cancel()
            finally:
                make_way()

    async def _take(self) -> Worker:
        if self._closed:
            raise RuntimeError("the sandbox is closed")
        if self._idle:
            return self._idle.pop()
        worker = Worker(self._blocking)
        self._workers.add(worker)
        try:
            await worker.wait_until_ready()
        except BaseException:
            self._retire(worker)
            raise
        return worker

    async def _exchange(self, worker: Worker, request: Request) -> bytes:
        try:
            reply = await worker.ask(request)
        except BaseException:
            # After a cancellation too: its reply would otherwise go to the next to ask.
            self._retire(worker)
            raise
        if self._closed or len(self._idle) >= QUICK_WORKERS:
            self._retire(worker)
        else:
            self._idle.append(worker)
            if self._idle_timer:
                self._idle_timer.cancel()
            if not self._blocking:
                loop = asyncio.get_running_loop()
                self._idle_timer = loop.call_later(IDLE_SECONDS, self._retire_idle)
        return reply

    def _retire(self, worker: Worker) -> None:
        self._workers.discard(worker)
        worker.close()

    def _retire_idle(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        while self._idle:
            self._retire(self._idle.pop())
