"""Works out values: plain paths here, and all other expressions in a worker process."""

import json
from collections.abc import Mapping

from surefoot.exact_json import text_of
from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.expressions import protocol, text
from surefoot_server.expressions.errors import failed, large_list_misused, too_large
from surefoot_server.expressions.lookup import NEEDS_JAVASCRIPT, follow, loaded
from surefoot_server.expressions.pool import OutOfTime, Pool, WorkerLost
from surefoot_server.expressions.protocol import Reply, Request
from surefoot_server.expressions.selection import Selection
from surefoot_server.expressions.values import UNSET, Constant, Expression, ObjectOf, Text, Value

_MAX_REASON_LENGTH = 2000


class Sandbox:
    """With `blocking`, it waits for its workers without ever yielding to the event loop."""

    def __init__(self, blocking: bool = False) -> None:
        self._pool = Pool(blocking)

    async def evaluate(
        self, value: Value, names: Mapping[str, Json], *, now: float, seed: str
    ) -> Json:
        """The value as data, or UNSET. The same names, `now` and `seed` give the same answer.

        Mappings in `names` may be lazy. What they raise, other than KeyError, passes through.
        """
        if isinstance(value, Constant):
            return value.value
        if isinstance(value, Expression):
            found = follow(value.chain, names, value.source) if value.chain else NEEDS_JAVASCRIPT
            if found is NEEDS_JAVASCRIPT:
                return await self._run(value, names, now, seed)
            return loaded(found)
        if isinstance(value, ObjectOf):
            members = {}
            for key, item in value.items.items():
                if (found := await self.evaluate(item, names, now=now, seed=seed)) is not UNSET:
                    members[key] = found
            return members
        results = []
        for part in value.parts if isinstance(value, Text) else value.items:
            if isinstance(part, str):
                results.append(part)
                continue
            found = await self.evaluate(part, names, now=now, seed=seed)
            if found is UNSET and isinstance(part, Expression):
                place = "written as text" if isinstance(value, Text) else "an item of a list"
                raise failed(part.source, f"is undefined, so it cannot be {place}")
            is_written = isinstance(found, float) and isinstance(value, Text)
            results.append(text_of(found) if is_written else found)
        return text.write(value, results) if isinstance(value, Text) else results

    async def test(
        self, condition: Expression, names: Mapping[str, Json], *, now: float, seed: str
    ) -> bool:
        result = await self.evaluate(condition, names, now=now, seed=seed)
        if isinstance(result, bool):
            return result
        if isinstance(result, data.LargeList):
            raise large_list_misused(condition.source)
        raise failed(condition.source, f"must give true or false, but gave {_describe(result)}")

    def close(self) -> None:
        self._pool.close()

    async def _run(
        self, expression: Expression, names: Mapping[str, Json], now: float, seed: str
    ) -> Json:
        source = expression.source
        selection = Selection(expression.routes, names)
        own_seed = json.dumps([seed, expression.position, source])
        request = protocol.encode(Request(source, selection.names, now, own_seed))
        try:
            reply = await self._pool.ask(source, request)
        except OutOfTime:
            raise failed(source, f"was stopped after {protocol.CPU_SECONDS} s") from None
        except WorkerLost as lost:
            raise failed(source, f"failed: the process running it ended with {lost}") from None
        return _read_reply(reply, source, selection.faults)


def _read_reply(reply: bytes, source: str, faults: list[Exception]) -> Json:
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
