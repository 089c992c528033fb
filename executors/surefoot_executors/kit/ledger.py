"""The attempts of one executor instance: running, ended, and no longer held."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.kit.execution import CANCELLED, Answer, Execution, Stop, seconds
from surefoot_executors.kit.kind import Kind
from surefoot_executors.kit.settings import Settings
from surefoot_executors.kit.tombstones import Tombstones

# Bounds on outcomes that no orchestrator acknowledges. Past either, the oldest are forgotten.
MAX_KEPT_SECONDS = 7 * 24 * 3600
MAX_KEPT_BYTES = 2**30
_OUTCOME_OVERHEAD = 4096


@dataclass(slots=True)
class _Entry:
    execution: Execution
    start_before: float | None
    acknowledged: bool = False
    ended_at: float = 0.0
    size: int = 0


class Ledger:
    def __init__(self, kinds: Sequence[Kind], settings: Settings) -> None:
        self.draining = False
        self._kinds = {kind.name: kind for kind in kinds}
        self._settings = settings
        self._started = self._heard = time.monotonic()
        self._running: dict[str, _Entry] = {}
        self._ended: OrderedDict[str, _Entry] = OrderedDict()
        self._ended_bytes = 0
        self._tombstones = Tombstones()
        self._more_may_come = False
        self._changed = asyncio.Event()

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def uptime(self) -> float:
        return time.monotonic() - self._started

    def renew_lease(self) -> None:
        self._heard = time.monotonic()

    def expect_more(self, more_may_come: bool) -> None:
        self._more_may_come = more_may_come
        self._changed.set()

    def find(self, attempt_id: str) -> Execution | None:
        entry = self._running.get(attempt_id) or self._ended.get(attempt_id)
        return entry.execution if entry else None

    def execute(self, request: pb.ExecuteRequest, answer: Answer) -> None:
        """Starts the attempt, joins it or declines it. `answer` is called once."""
        attempt_id = request.attempt_id
        execution = self.find(attempt_id)
        if execution is None:
            start_before = seconds(request, "start_before")
            reason = self._tombstones.decline(
                attempt_id, start_before, self.uptime(), self.draining
            )
            if reason is not None:
                return answer(pb.ExecuteResponse(declined=reason))
            execution = Execution(
                request,
                self._kinds.get(request.kind),
                self._settings,
                last_heard=lambda: self._heard,
                on_end=partial(self._keep, attempt_id),
            )
            self._running[attempt_id] = _Entry(execution, start_before)
        return execution.tell(answer)

    def cancel(self, attempt_id: str) -> None:
        if execution := self.find(attempt_id):
            execution.stop(CANCELLED)
        else:
            self._tombstones.block(attempt_id)

    def acknowledge(self, attempt_id: str) -> None:
        if attempt_id in self._ended:
            self._forget(attempt_id)
        elif attempt_id in self._running:
            self._running[attempt_id].acknowledged = True
        else:
            self._tombstones.block(attempt_id)

    def stop_all(self, reason: Stop) -> None:
        for entry in self._running.values():
            entry.execution.stop(reason)

    async def all_ended(self) -> None:
        await self._until(lambda: not self._running)

    async def released(self) -> None:
        """Waits until the orchestrator has every outcome, and no attempt on its way here."""
        await self._until(lambda: not (self._ended or self._more_may_come))

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()

    def _keep(self, attempt_id: str) -> None:
        entry = self._ended[attempt_id] = self._running.pop(attempt_id)
        assert entry.execution.response is not None
        entry.ended_at = self.uptime()
        entry.size = entry.execution.response.ByteSize() + _OUTCOME_OVERHEAD
        self._ended_bytes += entry.size
        self._changed.set()
        if entry.acknowledged:
            self._forget(attempt_id)
        while self._ended:
            oldest_id, oldest = next(iter(self._ended.items()))
            age = entry.ended_at - oldest.ended_at
            if age <= MAX_KEPT_SECONDS and self._ended_bytes <= MAX_KEPT_BYTES:
                break
            self._forget(oldest_id)

    def _forget(self, attempt_id: str) -> None:
        entry = self._ended.pop(attempt_id)
        self._ended_bytes -= entry.size
        self._tombstones.forget(attempt_id, entry.start_before, self.uptime())
        self._changed.set()
