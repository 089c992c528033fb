"""Works out expressions that are sure to be quick, in the caller's own process."""

from surefoot_server.data import Json
from surefoot_server.expressions.context import Context, milliseconds, random_state
from surefoot_server.expressions.transfer import pack

# Both are less than a worker has, so whatever comes out here comes out there.
_STACK_BYTES = 256 * 2**10
_MEMORY_BYTES = 64 * 2**20


class InProcess:
    def __init__(self) -> None:
        self._context = Context()
        self._context.freeze(in_utc=False)
        self._context.quickjs.set_max_stack_size(_STACK_BYTES)
        self._context.quickjs.set_memory_limit(_MEMORY_BYTES)
        self._evaluate = self._context.stage("evaluate")

    def answer(
        self, source: str, names: dict[str, Json], is_plain: bool, now: float, seed: str
    ) -> str:
        function = self._context.function(source, tuple(names))
        packed, state = pack([*names.values()], is_plain), seed and random_state(seed)
        reply: str = self._evaluate(function, *packed, milliseconds(now), state)
        return reply
