"""Taking the messages that were posted to runs, each in the commit that acts on it."""

import asyncio
import logging
from collections import defaultdict

from surefoot_server.engine.ports import (
    Damaged,
    NewerData,
    NotOwned,
    RunState,
    Unwritable,
    wait_until,
)
from surefoot_server.engine.scheduling.audit import record_command, versions_of
from surefoot_server.engine.scheduling.commands import Commands
from surefoot_server.engine.scheduling.scheduler import Scheduler
from surefoot_server.engine.state import Envelope, PermitChanged
from surefoot_server.problems import Refused, refusal
from surefoot_server.secrets import MissingKey

logger = logging.getLogger(__name__)

_AT_ONCE = 100


class Inbox:
    def __init__(self, scheduler: Scheduler, commands: Commands) -> None:
        self._scheduler = scheduler
        self._commands = commands
        self._store = scheduler.ports.store

    async def serve(self) -> None:
        posted = asyncio.Event()
        with self._store.watch("inbox", posted):
            while True:
                posted.clear()
                by_root = defaultdict(list)
                for envelope in await self._store.inbox(_AT_ONCE):
                    by_root[envelope.root].append(envelope)
                if not by_root:
                    await wait_until(self._scheduler.ports.clock, None, posted)
                results = await asyncio.gather(
                    *map(self._deliver, by_root.values()), return_exceptions=True
                )
                for error in filter(None, results):  # Only now, so that none is taken twice.
                    raise error

    async def _deliver(self, envelopes: list[Envelope]) -> None:
        root = envelopes[0].root
        try:
            async with self._store.open(root) as state:
                if state is None:
                    raise refusal("unknown_run", f"there is no run '{root}'")
                for envelope in envelopes:
                    state.take(envelope, await self._answer(state, envelope))
                await state.commit()
        except NotOwned:
            pass  # They stay in the inbox, for the next owner.
        except (Refused, NewerData, Unwritable) as error:
            for envelope in envelopes:
                await self._store.refuse(envelope, _as_refusal(error))

    async def _answer(self, state: RunState, envelope: Envelope) -> str | Refused:
        try:
            if envelope.message is None:
                raise NewerData
            if isinstance(envelope.message, PermitChanged):
                self._scheduler.wake(state, envelope.message.holder)
                return ""
            before = versions_of(state.root)
            answer = await self._commands.carry_out(state, envelope.message)
            if envelope.audit:
                now = self._scheduler.ports.clock.now()
                record_command(state, envelope.message, envelope.audit, answer, now, before)
            return answer
        except (OSError, MemoryError, Unwritable, NotOwned):
            await state.commit()  # The messages before this one have been acted on.
            raise
        except Exception as error:
            return _as_refusal(error)


def _as_refusal(error: Exception) -> Refused:
    if isinstance(error, Refused):
        return error
    if isinstance(error, Damaged):
        return refusal(error.error.code, error.error.message)
    if isinstance(error, MissingKey | NewerData):
        return refusal(error.code, f"the run cannot be changed: {error.message}", error.hint)
    logger.error("a command failed", exc_info=error)
    return refusal("internal_error", "the command failed; the server's log says why")
