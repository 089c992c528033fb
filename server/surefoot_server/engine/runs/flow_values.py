"""Working out the expressions that belong to a flow, and to none of its steps."""

from collections.abc import Awaitable, Callable
from functools import partial

from surefoot_server.data import Json
from surefoot_server.engine.state import Error
from surefoot_server.engine.walk import Failure, Frame, LazyMapping
from surefoot_server.expressions import ExpressionError, Value
from surefoot_server.secrets import MissingSecret


async def evaluate(
    frame: Frame, method: Callable[..., Awaitable[Json]], value: Value, seed: str
) -> Json:
    """`method` is the sandbox's `evaluate` or `test`."""
    walk, names = frame.run.walk, LazyMapping(frame.lookup)
    try:
        return await walk.with_stored_values(
            partial(method, value, names, now=walk.ports.clock.now(), seed=seed)
        )
    except (ExpressionError, MissingSecret) as error:
        raise Failure(Error(error.code, error.message)) from None
