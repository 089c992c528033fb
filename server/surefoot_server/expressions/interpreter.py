"""Works out one expression in a QuickJS context of its own. Only a worker process may use this."""

import hashlib
import json
import math
import signal
import struct
from pathlib import Path

import quickjs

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

_RUNTIME = Path(__file__).with_name("runtime.js").read_text(encoding="utf-8")
_LARGEST_EXACT = 2**53
# Handing back a large input is not the expression's own work, so it earns extra time.
_WRITE_SECONDS_PER_BYTE = 1e-6

_Keys = tuple[str | int, ...]
_Patch = tuple[_Keys, str, Json]


class Interpreter:
    def __init__(self) -> None:
        self._context = quickjs.Context()
        self._stage = self._context.eval(_RUNTIME)(" ".join(JS_GLOBALS))

    def answer(self, request: Request) -> bytes:
        try:
            reply = self._run(_as_json(request)).encode()
        except quickjs.JSException as error:
            reason = f"failed: {str(error).strip()}"
            return bytes([Reply.FAILED]) + json.dumps(reason).encode()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        return reply if len(reply) <= 1 + MAX_BYTES else bytes([Reply.TOO_LARGE])

    def _run(self, text: str) -> str:
        if reply := self._stage("load", text):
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


def _as_json(request: Request) -> str:
    patches: list[_Patch] = []
    seed = hashlib.sha256(request.seed.encode("utf-8", "surrogatepass")).digest()
    return json.dumps(
        {
            "function": f"({','.join(request.names)}) => ({request.source}\n)",
            "values": _stand_in(list(request.names.values()), (), patches),
            "patches": patches,
            "now": math.floor(round(request.now * 1000, 3)),
            "seed": struct.unpack_from("<4i", seed),
        },
        separators=(",", ":"),
    )


def _stand_in(value: Json, at: _Keys, patches: list[_Patch]) -> Json:
    """The value as JSON.parse can read it exactly. `patches` gains what runtime.js must mend."""
    if isinstance(value, list):
        return [
            item if _is_exact(item) else _stand_in(item, (*at, index), patches)
            for index, item in enumerate(value)
        ]
    if isinstance(value, dict):
        members = {
            key: item if _is_exact(item) else _stand_in(item, (*at, key), patches)
            for key, item in value.items()
        }
        if len(value) > 1 and any(map(str.isdigit, value)):
            patches.append((at, "ordered", list(value)))
        return members
    if isinstance(value, int):
        patches.append((at, "bigint", None))
        return str(value)
    if value is UNSET:
        patches.append((at, "undefined", None))
    elif isinstance(value, LargeList):
        patches.append((at, "large", value.length))
    elif isinstance(value, Unreadable):
        patches.append((at, "unreadable", value.number))
    else:
        raise TypeError(f"a {type(value).__name__} is not JSON")
    return None


def _is_exact(value: Json) -> bool:
    if isinstance(value, int):
        return -_LARGEST_EXACT <= value <= _LARGEST_EXACT
    return value is None or isinstance(value, (str, float))
