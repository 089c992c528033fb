"""The worker processes, shared so that a slow expression does not hold up quick ones."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from weakref import WeakValueDictionary

from surefoot_server.expressions.protocol import LENGTH, frame

QUICK_WORKERS = 2
MAX_WORKERS = 8
# An expression that takes longer than this keeps its worker, and another worker takes its place.
SLOW_SECONDS = 0.1

# All that a worker inherits of the environment: what Python may need in order to start.
_INHERITED = ("PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


class OutOfTime(Exception):
    """The expression used up its CPU time."""


class WorkerLost(Exception):
    """The worker ended for some other reason."""


class Worker:
    def __init__(self, blocking: bool) -> None:
        self._blocking = blocking
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(blocking)
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment |= {"TZ": "UTC", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "surefoot_server.expressions.worker"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the parent to deal with.
            )

    async def send(self, message: bytes) -> None:
        try:
            if self._blocking:
                self._socket.sendall(message)
            else:
                await asyncio.get_running_loop().sock_sendall(self._socket, message)
        except ConnectionError:
            raise self._cause_of_end() from None

    async def receive(self) -> bytes:
        try:
            [size] = LENGTH.unpack(await self._read(LENGTH.size))
            return await self._read(size)
        except (ConnectionError, EOFError):
            raise self._cause_of_end() from None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._socket.close()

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

    def _cause_of_end(self) -> Exception:
        self.kill()
        status = self._process.returncode
        return OutOfTime() if status == -signal.SIGPROF else WorkerLost(f"status {status}")


class Pool:
    def __init__(self, blocking: bool) -> None:
        self._blocking = blocking
        self._closed = False
        self._workers: set[Worker] = set()
        self._idle: list[Worker] = []
        self._places = asyncio.Semaphore(MAX_WORKERS)
        self._quick_places = asyncio.Semaphore(QUICK_WORKERS)
        # One runaway expression, met by many runs at once, must not take every worker.
        self._places_by_source = WeakValueDictionary[str, asyncio.Semaphore]()

    async def ask(self, source: str, request: bytes) -> bytes:
        try:
            return await self._ask(source, request)
        except WorkerLost:
            # It may have been killed from outside, and an expression is safe to repeat.
            self._retire_idle()
            return await self._ask(source, request)

    def close(self) -> None:
        self._closed = True
        self._retire_idle()
        for worker in self._workers:
            worker.kill()  # The task that is using it closes its socket.

    async def _ask(self, source: str, request: bytes) -> bytes:
        if self._blocking:
            return await self._exchange(await self._take(), request)
        share = self._places_by_source.setdefault(source, asyncio.Semaphore(QUICK_WORKERS))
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
            await worker.receive()  # It says when it is ready.
        except BaseException:
            self._retire(worker)
            raise
        return worker

    async def _exchange(self, worker: Worker, request: bytes) -> bytes:
        try:
            await worker.send(frame(request))
            reply = await worker.receive()
        except BaseException:
            # After a cancellation too: its reply would otherwise go to the next to ask.
            self._retire(worker)
            raise
        if self._closed or len(self._idle) >= QUICK_WORKERS:
            self._retire(worker)
        else:
            self._idle.append(worker)
        return reply

    def _retire(self, worker: Worker) -> None:
        self._workers.discard(worker)
        worker.close()

    def _retire_idle(self) -> None:
        while self._idle:
            self._retire(self._idle.pop())
