"""What all the parts of one pass over a top-level run and its subflows share."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

from surefoot_server.data import Json
from surefoot_server.engine.ports import Ports, RunState
from surefoot_server.engine.state import Arguments, Attempt, StepRecord, StoredValue

T = TypeVar("T")


class Host(Protocol):
    """The scheduler, as a walk sees it."""

    ports: Ports
    # Held while stored values are in memory, which bounds memory whatever the number of runs.
    loading: asyncio.Lock

    def advances(self, root: str) -> bool:
        """False for a run that nobody will walk while this orchestrator lasts."""

    def on_idle(self, root: str, due: float) -> None:
        """Every branch of the walk is paused, until `due` at the latest. It may be dropped."""

    def walk_again(self, root: str) -> None:
        """Drops the walk, and has the run walked anew."""

    def collect_late(self, step: StepRecord, attempt: Attempt) -> None:
        """Listens for an attempt that was given up on, even after its run has ended."""


class _NotLoaded(Exception):
    def __init__(self, value: StoredValue) -> None:
        self.value = value


class Walk:
    def __init__(self, host: Host, state: RunState, arguments: Arguments) -> None:
        self.host = host
        self.ports = host.ports
        self.state = state
        self.root = state.root
        self.arguments = arguments
        # How many steps and iterations it has passed on its way back to where the run was.
        self.passed = 0
        self.dropped = False
        # Called, oldest first, whenever a record that someone may be waiting on has changed.
        self.listeners: dict[Callable[[], None], None] = {}
        # The holders whose place in a queue has changed since they last asked.
        self.permits_changed: set[str] = set()
        self._loaded: dict[StoredValue, Json] = {}

    def notify(self) -> None:
        for listener in list(self.listeners):
            listener()

    def loaded(self, value: Json) -> Json:
        """The value that a StoredValue stands for. Call it only within `with_stored_values`."""
        if type(value) is not StoredValue:
            return value
        if value not in self._loaded:
            raise _NotLoaded(value)
        return self._loaded[value]

    async def with_stored_values(self, evaluate: Callable[[], Awaitable[T]]) -> T:
        """Evaluates again for each stored value that turns out to be read, having loaded it."""
        try:
            return await evaluate()
        except _NotLoaded as missing:
            needed = missing.value
        async with self.host.loading:
            try:
                while True:
                    self._loaded[needed] = await self.state.load(needed)
                    try:
                        return await evaluate()
                    except _NotLoaded as missing:
                        needed = missing.value
            finally:
                self._loaded.clear()
