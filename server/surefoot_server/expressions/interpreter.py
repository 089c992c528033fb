"""Works out expressions under the limits on time and memory. Only a worker process may use this."""

import json
import mmap
import pickle
import signal

from surefoot_server.data import MAX_BYTES
from surefoot_server.expressions.context import Context, milliseconds, random_state
from surefoot_server.expressions.protocol import CPU_SECONDS, MEMORY_BYTES, Reply, Request
from surefoot_server.expressions.transfer import Packed, pack

# Handing back a large input is not the expression's own work, so it earns extra time.
_WRITE_SECONDS_PER_BYTE = 1e-6
_NO_LIMIT = -1


class Interpreter:
    def __init__(self) -> None:
        self._shared: Context | None = None
        self._fresh: Context | None = None
        self._needs_fresh = False
        self._kept: dict[int, Packed] = {}
        # For each kept value that JavaScript has read, whether that was with its digits.
        self._loaded: set[tuple[int, bool]] = set()

    def prepare(self) -> None:
        """Call it while the parent is busy with the last reply."""
        if self._needs_fresh:
            self._needs_fresh, self._fresh = False, Context()

    def answer(self, request: Request) -> bytes:
        """Raises MemoryError or OSError if the machine is short of memory."""
        packed = pack(list(request.names.values()))
        try:
            run = self._in_shared_context if request.shared else self._in_fresh_context
            reply = run(request, packed)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        if reply[0] == Reply.FAILED and reply.endswith('out of memory"'):
            # QuickJS says the same whether its own limit refused the memory or the machine did.
            mmap.mmap(-1, MEMORY_BYTES, mmap.MAP_PRIVATE).close()
        encoded = reply.encode()
        return encoded if len(encoded) <= 1 + MAX_BYTES else Reply.TOO_LARGE.encode()

    def _in_fresh_context(self, request: Request, packed: Packed) -> str:
        context = self._fresh or Context()
        self._needs_fresh, self._fresh = True, None
        try:
            if reply := _load(context, request, packed):
                return reply
            _limit_memory(context)
            return _run(context, len(packed.values))
        except MemoryError:
            raise
        except Exception as error:  # The expression can break what runtime.js relies on.
            return Reply.FAILED + json.dumps(f"failed: {str(error).strip()}")

    def _in_shared_context(self, request: Request, packed: Packed) -> str:
        if self._shared is None:
            self._shared = Context()
            self._shared.freeze(in_utc=True)
            _limit_memory(self._shared)
        context = self._shared
        for number in request.drop:
            del self._kept[number]
            self._loaded -= {(number, False), (number, True)}
            context.stage("drop")(number)
        for number, pickled in request.keep.items():
            self._kept[number] = pack([pickle.loads(pickled)])
        used = {number: self._kept[number] for number in request.use}
        has_digits = packed.has_digits or any(it.has_digits for it in used.values())
        unread = [number for number in used if (number, has_digits) not in self._loaded]
        if unread or request.drop:
            context.quickjs.set_memory_limit(_NO_LIMIT)
            for number in unread:
                context.stage("keep")(number, *used[number]._replace(has_digits=has_digits))
                self._loaded.add((number, has_digits))
            _limit_memory(context)
        size = len(packed.values) + sum(len(it.values) for it in used.values())
        reply = _load(context, request, packed._replace(has_digits=has_digits))
        return reply or _run(context, size)


def _limit_memory(context: Context) -> None:
    """It takes time in line with all that the context holds."""
    context.quickjs.set_memory_limit(context.quickjs.memory()["malloc_size"] + MEMORY_BYTES)


def _load(context: Context, request: Request, packed: Packed) -> str:
    function = context.function(request.source, tuple(request.names))
    state = request.seed and random_state(request.seed)
    return str(context.stage("load")(function, *packed, milliseconds(request.now), state) or "")


def _run(context: Context, data_bytes: int) -> str:
    run, write = context.stage("run"), context.stage("write")
    # The kernel ends the process when this runs out. It counts CPU time, so a busy machine
    # costs an expression nothing, and unlike QuickJS's own limit it stops built-in functions.
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    if reply := run():
        return str(reply)
    left, _ = signal.getitimer(signal.ITIMER_PROF)
    signal.setitimer(signal.ITIMER_PROF, left + data_bytes * _WRITE_SECONDS_PER_BYTE)
    return str(write())
