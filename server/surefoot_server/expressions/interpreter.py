"""Works out one expression in a QuickJS context of its own. Only a worker process may use this."""

import hashlib
import json
import math
import signal
import struct
from pathlib import Path

import quickjs

from surefoot.exact_json import Encoder, Number
from surefoot_server.data import MAX_BYTES, Json, LargeList
from surefoot_server.expressions.protocol import (
    CPU_SECONDS,
    MEMORY_BYTES,
    Reply,
    Request,
    Unreadable,
)
from surefoot_server.expressions.values import UNSET
from surefoot_server.expressions.words import JS_GLOBALS

_RUNTIME, *_LIBRARIES = (
    Path(__file__).with_name(f"{name}.js").read_text(encoding="utf-8")
    for name in ("runtime", "digits", "dates", "locale")
)
_ENCODER = Encoder(ensure_ascii=True)
_LARGEST_EXACT = 2**53
# Handing back a large input is not the expression's own work, so it earns extra time.
_WRITE_SECONDS_PER_BYTE = 1e-6

_Keys = tuple[str | int, ...]


class Interpreter:
    def __init__(self) -> None:
        self._context = quickjs.Context()
        self._stage = self._context.eval(_RUNTIME)(" ".join(JS_GLOBALS), *_LIBRARIES)

    def answer(self, request: Request) -> bytes:
        try:
            reply = self._run(*_as_json(request)).encode()
        except quickjs.JSException as error:
            reason = f"failed: {str(error).strip()}"
            return bytes([Reply.FAILED]) + json.dumps(reason).encode()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        return reply if len(reply) <= 1 + MAX_BYTES else bytes([Reply.TOO_LARGE])

    def _run(self, text: str, has_digits: bool) -> str:
        if reply := self._stage("load", text, has_digits):
            return str(reply)
        self._context.set_memory_limit(self._context.memory()["malloc_size"] + MEMORY_BYTES)
        # The kernel ends the process when this runs out. It counts CPU time, so a busy machine
        # costs an expression nothing, and unlike QuickJS's own limit it stops built-in functions.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        if reply := self._stage("run"):
            return str(reply)
        left, _ = signal.getitimer(signal.ITIMER_PROF)
        signal.setitimer(signal.ITIMER_PROF, left + len(text) * _WRITE_SECONDS_PER_BYTE)
        return str(self._stage("write"))


def _as_json(request: Request) -> tuple[str, bool]:
    """The request for runtime.js, and whether it has numbers whose digits have to be kept."""
    stand_ins = _StandIns()
    seed = hashlib.sha256(request.seed.encode("utf-8", "surrogatepass")).digest()
    message = {
        "function": f"({','.join(request.names)}) => ({request.source}\n)",
        "values": stand_ins.make(list(request.names.values()), ()),
        "patches": stand_ins.patches,
        "now": math.floor(round(request.now * 1000, 3)),
        "seed": struct.unpack_from("<4i", seed),
    }
    return _ENCODER.encode(message), stand_ins.has_digits


class _StandIns:
    """Turns values into what JSON.parse can read, and notes what runtime.js must then mend."""

    def __init__(self) -> None:
        self.patches: list[tuple[_Keys, str, Json]] = []
        self.has_digits = False

    def make(self, value: Json, at: _Keys) -> Json:
        if isinstance(value, list):
            return [
                item if _is_exact(item) else self.make(item, (*at, index))
                for index, item in enumerate(value)
            ]
        if isinstance(value, dict):
            members = {
                key: item if _is_exact(item) else self.make(item, (*at, key))
                for key, item in value.items()
            }
            if len(value) > 1 and any(map(str.isdigit, value)):
                self.patches.append((at, "ordered", list(value)))
            return members
        if isinstance(value, float):
            self.has_digits = True
            return value
        if isinstance(value, int):
            self.patches.append((at, "bigint", None))
            return str(value)
        if value is UNSET:
            self.patches.append((at, "undefined", None))
        elif isinstance(value, LargeList):
            self.patches.append((at, "large", value.length))
        elif isinstance(value, Unreadable):
            self.patches.append((at, "unreadable", value.number))
        else:
            raise TypeError(f"a {type(value).__name__} is not JSON")
        return None


def _is_exact(value: Json) -> bool:
    """Whether JavaScript, left to itself, would write the value back as it is."""
    if isinstance(value, int):
        return -_LARGEST_EXACT <= value <= _LARGEST_EXACT
    if isinstance(value, float):
        return not (isinstance(value, Number) or value.is_integer() or abs(value) < 1e-4)
    return value is None or isinstance(value, str)
