"""The way in for every change from outside: carried out once, and on disk before it is answered."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from surefoot_server.engine.commands import Commands
from surefoot_server.engine.records import RunRecord
from surefoot_server.problems import Refused, refusal
from surefoot_server.store.history import History
from surefoot_server.store.receipts import Receipt
from surefoot_server.store.store import Store
from surefoot_server.store.writer import WriteFailed

_RECOUNT_AFTER = 1.0


class Intake:
    """A request comes with blank receipts, one for each id by which it could come again."""

    def __init__(self, store: Store, commands: Commands, max_queued: int) -> None:
        self._store = store
        self._commands = commands
        self._max_queued = max_queued
        self._queued = 0
        self._counted_at = -_RECOUNT_AFTER

    async def start(self, blanks: Sequence[Receipt], start: Callable[[], RunRecord]) -> RunRecord:
        while earlier := self.find(blanks):
            run = self._commands.run(earlier.run)
            if self._store.receipts.is_written(earlier):
                # It may bring a second id, by which it could come next time.
                self.sign([blank for blank in blanks if not self.find([blank])], run=run.id)
                return run
            # Whoever sent it first may have gone, so this call decides the run's fate as well.
            with suppress(WriteFailed):
                await self._store.writer.commit(or_fail=True)
                continue
            if not self._store.receipts.is_written(earlier):
                self._withdraw(run)
        self._check_room()
        run = start()
        self._queued += run.status == "queued"
        self.sign(blanks, run=run.id)
        try:
            await self._store.writer.commit(or_fail=True)
        except WriteFailed as failure:
            self._withdraw(run)
            raise _disk_full(str(failure), "the run was not accepted") from None
        return run

    async def change(self, blanks: Sequence[Receipt], command: Callable[[], RunRecord]) -> None:
        await self.commit()  # Commands search for steps, and a search sees only commits.
        if not self.find(blanks):
            self.sign(blanks, run=command().id)
        await self.commit(made_change=True)

    async def commit(self, made_change: bool = False) -> None:
        try:
            await self._store.writer.commit(or_fail=True)
        except WriteFailed as failure:
            fate = "the change takes effect only if it can be recorded before the server stops"
            raise _disk_full(str(failure), fate if made_change else "nothing was changed") from None

    def find(self, blanks: Sequence[Receipt]) -> Receipt | None:
        for blank in blanks:
            if receipt := self._store.receipts.find(blank.id):
                if receipt.digest != blank.digest:
                    hint = "Give each request an id of its own."
                    message = "this request_id was used for a different request"
                    raise refusal("request_id_reused", message, hint)
                return receipt
        return None

    def sign(self, blanks: Sequence[Receipt], run: str = "", answer: str = "") -> None:
        for blank in blanks:
            self._store.receipts.save(Receipt(blank.id, blank.digest, run, answer))

    def _withdraw(self, run: RunRecord) -> None:
        self._commands.scheduler.drop(run)
        self._store.withdraw(run.id)

    def _check_room(self) -> None:
        if failure := self._store.writer.failure:
            raise _disk_full(failure, "the run was not accepted")
        if time.monotonic() - self._counted_at >= _RECOUNT_AFTER:
            # A run that waits for a missing executor has begun, but piles up just the same.
            history = History(self._store.database)
            self._queued = history.count_runs("queued") + sum(history.count_unserved().values())
            self._counted_at = time.monotonic()
        if self._queued >= self._max_queued:
            message = f"{self._queued:,} runs and steps are queued"
            message += f", and the limit is {self._max_queued:,}"
            raise refusal("overloaded", message, "Try again later, or raise --max-queued.")


def _disk_full(failure: str, fate: str) -> Refused:
    hint = "Make room on the disk that holds the data folder. Work goes on by itself."
    return refusal("disk_full", f"the database cannot be written ({failure}), so {fate}", hint)
