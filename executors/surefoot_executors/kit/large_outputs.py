"""Builds large outputs off the event loop, which must go on answering heartbeats."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from surefoot_executors.kit.outcome import Encoded

# One at a time, since each is copied several times on its way.
_thread = ThreadPoolExecutor(1, "large-outputs")


async def encode_in_turn(build: Callable[[], Encoded]) -> Encoded:
    """For work that is already done, so it outlasts a stop and gives the real outcome."""
    encoded = asyncio.wrap_future(_thread.submit(build))
    try:
        return await asyncio.shield(encoded)
    except asyncio.CancelledError:
        return await encoded
