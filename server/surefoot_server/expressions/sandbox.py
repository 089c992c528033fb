"""Works out values, each expression in the cheapest way that is safe for it.

1. A plain path is followed in Python.
2. One that is sure to be quick on its data runs in a shared context in this process.
3. Most others run in a shared context in a worker process, which can be killed.
4. The rest, and any that fails in a shared context, get a fresh context in a worker.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

from surefoot.exact_json import text_of
from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.expressions import protocol, text
from surefoot_server.expressions.errors import failed, large_list_misused, too_large
from surefoot_server.expressions.in_process import InProcess
from surefoot_server.expressions.lookup import NEEDS_JAVASCRIPT, follow, loaded
from surefoot_server.expressions.pool import Crashed, OutOfTime, Pool
from surefoot_server.expressions.protocol import Reply, Request
from surefoot_server.expressions.selection import select
from surefoot_server.expressions.transfer import measure
from surefoot_server.expressions.values import (
    UNSET,
    Constant,
    Expression,
    ObjectOf,
    Text,
    Value,
)

_MAX_REASON_LENGTH = 2000
_FLAGS = {"vtrue": True, "vfalse": False}


class _ForWorker(NamedTuple):
    expression: Expression
    names: dict[str, Json]
    faults: list[Exception]
    shared: bool


class Sandbox:
    """With `blocking`, it waits for its workers without ever yielding to the event loop.

    Use it from one thread at a time.
    """

    def __init__(self, blocking: bool = False) -> None:
        self._pool = Pool(blocking)
        self._in_process: InProcess | None = None

    async def evaluate(
        self, value: Value, names: Mapping[str, Json], *, now: float, seed: str
    ) -> Json:
        """The value as data, or UNSET. The same names, `now` and `seed` give the same answer.

        Mappings in `names` may be lazy. What they raise, other than KeyError, passes through.
        A fault of the machine is an OSError.
        """
        if isinstance(value, Expression):
            found = self._at_once(value, names, now, seed)
            return await self._ask(found, now, seed) if type(found) is _ForWorker else found
        if isinstance(value, Constant):
            return value.value
        if isinstance(value, ObjectOf):
            members = {}
            for key, item in value.items.items():
                if type(item) is Constant:
                    found = item.value
                elif type(item) is not Expression:
                    found = await self.evaluate(item, names, now=now, seed=seed)
                elif type(found := self._at_once(item, names, now, seed)) is _ForWorker:
                    found = await self._ask(found, now, seed)
                if found is not UNSET:
                    members[key] = found
            return members
        results, is_text = [], isinstance(value, Text)
        for part in value.parts if isinstance(value, Text) else value.items:
            if isinstance(part, str):
                found = part
            elif isinstance(part, Expression):
                if type(found := self._at_once(part, names, now, seed)) is _ForWorker:
                    found = await self._ask(found, now, seed)
                if found is UNSET:
                    place = "written as text" if is_text else "an item of a list"
                    raise failed(part.source, f"is undefined, so it cannot be {place}")
                if is_text and isinstance(found, float):
                    found = text_of(found)
            else:
                found = await self.evaluate(part, names, now=now, seed=seed)
            results.append(found)
        return text.write(value, results) if isinstance(value, Text) else results

    async def test(
        self, condition: Expression, names: Mapping[str, Json], *, now: float, seed: str
    ) -> bool:
        result = self._at_once(condition, names, now, seed)
        if type(result) is _ForWorker:
            result = await self._ask(result, now, seed)
        if isinstance(result, bool):
            return result
        if isinstance(result, data.LargeList):
            raise large_list_misused(condition.source)
        raise failed(condition.source, f"must give true or false, but gave {_describe(result)}")

    def close(self) -> None:
        self._pool.close()
        self._in_process = None

    def _at_once(
        self, expression: Expression, names: Mapping[str, Json], now: float, seed: str
    ) -> Json | _ForWorker:
        source = expression.source
        if expression.chain:
            found = follow(expression.chain, names, source)
            if found is not NEEDS_JAVASCRIPT:
                return loaded(found)
        faults: list[Exception] = []
        selected = select(expression, names, faults)
        size, is_plain = measure(selected.values(), expression.quick_data_size)
        if size > expression.quick_data_size:
            return _ForWorker(expression, selected, faults, expression.can_share_context)
        if self._in_process is None:
            self._in_process = InProcess()
        seed = _own_seed(expression, seed, shared=True)
        reply = self._in_process.answer(source, selected, is_plain, now, seed)
        if reply in _FLAGS:
            return _FLAGS[reply]
        if len(reply) < 20 and reply[1:].isdigit() and reply[0] == Reply.VALUE:
            return int(reply[1:])
        if reply[0] == Reply.FAILED:
            return _ForWorker(expression, selected, faults, shared=False)
        return _read_reply(reply, source, faults)

    async def _ask(self, question: _ForWorker, now: float, seed: str) -> Json:
        expression, names, faults, shared = question
        source = expression.source
        request = Request(source, names, now, _own_seed(expression, seed, shared), shared)
        try:
            reply = (await self._pool.ask(request)).decode()
        except OutOfTime as stopped:
            if not stopped.used_kept_values:  # Frozen lists are slower, so those get another try.
                raise failed(source, f"was stopped after {protocol.CPU_SECONDS} s") from None
        except Crashed as crash:
            if not shared:
                raise failed(
                    source, f"failed: it crashed the JavaScript engine ({crash})"
                ) from None
        else:
            if not shared or reply[0] != Reply.FAILED:
                return _read_reply(reply, source, faults)
        return await self._ask(question._replace(shared=False), now, seed)


def _own_seed(expression: Expression, seed: str, shared: bool) -> str:
    """Empty if it seems not to be needed. `Math.random` then fails, in a shared context only."""
    if shared and "random" not in expression.source:
        return ""
    return json.dumps([seed, expression.position, expression.source])


def _read_reply(reply: str, source: str, faults: list[Exception]) -> Json:
    match reply[0]:
        case Reply.VALUE:
            try:
                return data.parse(reply[1:])
            except data.TooLarge as error:
                raise too_large(source, f"gave too much: {error}") from None
            except data.InvalidData as error:
                raise failed(source, f"gave a value that is {error}") from None
        case Reply.UNDEFINED:
            return UNSET
        case Reply.UNREADABLE:
            raise faults[int(reply[1:])]
        case Reply.LARGE_LIST:
            raise large_list_misused(source)
        case Reply.TOO_LARGE:
            raise too_large(source, f"gave more than {data.MAX_BYTES // 2**20} MiB")
    reason = data.printable(json.loads(reply[1:]))
    if reason.endswith("out of memory"):
        reason += f" (the limit is {protocol.MEMORY_BYTES // 2**20} MiB)"
    elif len(reason) > _MAX_REASON_LENGTH:
        # Cutting it short could leave the start of a secret, which masking would not recognise.
        reason = f"failed with a message of {len(reason):,} characters, too long to show"
    raise failed(source, reason)


def _describe(value: Json) -> str:
    """Short values in full and others by type: part of a secret could not be masked."""
    if value is UNSET:
        return "undefined"
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    written = data.dump(value)
    if value is None:
        return written
    kind = "string" if isinstance(value, str) else "number"
    return f"the {kind} {written}" if len(written) <= 60 else f"a long {kind}"
