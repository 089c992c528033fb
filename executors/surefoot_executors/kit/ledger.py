"""The attempts of one executor instance: running, ended, and no longer held."""

import asyncio
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.kit.execution import CANCELLED, Answer, Execution, Stop, seconds
from surefoot_executors.kit.kind import Kind
from surefoot_executors.kit.orchestrators import Orchestrators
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
        self.instance_id = uuid.uuid4().hex
        self.capacity = settings.capacity or min((kind.capacity for kind in kinds), default=1)
        self.orchestrators = Orchestrators()
        self.draining = False
        self._kinds = {kind.name: kind for kind in kinds}
        self._settings = settings
        self._started = time.monotonic()
        self._running: dict[str, _Entry] = {}
        self._ended: OrderedDict[str, _Entry] = OrderedDict()
        self._ended_bytes = 0
        self._tombstones = Tombstones()
        self._changed = asyncio.Event()

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def uptime(self) -> float:
        return time.monotonic() - self._started

    def renew_lease(self, orchestrator_id: str) -> None:
        self.orchestrators[orchestrator_id].heard = time.monotonic()

    def heartbeat(self, request: pb.HeartbeatRequest) -> pb.HeartbeatResponse:
        caller = self.orchestrators[request.orchestrator_id]
        caller.more_may_come, caller.wanted = request.more_may_come, request.places_wanted
        for attempt_id in request.recorded_attempt_ids:
            self.acknowledge(attempt_id)
        self.orchestrators.forget_the_departed()
        self._changed.set()
        response = pb.HeartbeatResponse(
            instance_id=self.instance_id,
            draining=self.draining,
            used_by_others=self.orchestrators.used_by_others(caller, self.capacity),
        )
        response.uptime.FromNanoseconds(int(self.uptime() * 1e9))
        return response

    def find(self, attempt_id: str) -> Execution | None:
        entry = self._running.get(attempt_id) or self._ended.get(attempt_id)
        return entry.execution if entry else None

    def execute(self, request: pb.ExecuteRequest, answer: Answer) -> Execution | None:
        """Starts the attempt, joins it or declines it. `answer` is called once."""
        attempt_id, sender = request.attempt_id, self.orchestrators[request.orchestrator_id]
        if execution := self.find(attempt_id):
            is_running = execution.response is None
            execution.owner.count(running=-is_running, held=-1)
            sender.count(running=is_running, held=1)
            execution.owner = sender
        else:
            start_before = seconds(request, "start_before")
            if reason := self._reason_to_decline(request, start_before, sender.running):
                answer(pb.ExecuteResponse(declined=reason))
                return None
            kind, on_end = self._kinds.get(request.kind), partial(self._keep, attempt_id)
            execution = Execution(request, kind, self._settings, sender, on_end)
            self._running[attempt_id] = _Entry(execution, start_before)
            sender.count(running=1, held=1)
        execution.tell(answer, request.withhold_above)
        return execution

    def _reason_to_decline(
        self, request: pb.ExecuteRequest, start_before: float | None, running_for_sender: int
    ) -> pb.Declined.ValueType | None:
        attempt_id, now, running = request.attempt_id, self.uptime(), len(self._running)
        if reason := self._tombstones.decline(attempt_id, start_before, now, self.draining):
            return reason
        # An orchestrator that is alone here keeps count by itself.
        if request.orchestrator_id and running >= self.capacity and running > running_for_sender:
            self._tombstones.refuse(attempt_id, start_before, now)
            return pb.DECLINED_FULL
        return None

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
        """Waits until the orchestrators have every outcome, and no attempt on its way here."""
        await self._until(lambda: not self.orchestrators.need_it())

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()

    def _keep(self, attempt_id: str) -> None:
        entry = self._ended[attempt_id] = self._running.pop(attempt_id)
        entry.execution.owner.count(running=-1)
        entry.ended_at = self.uptime()
        entry.size = entry.execution.size + _OUTCOME_OVERHEAD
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
        entry.execution.owner.count(held=-1)
        self._ended_bytes -= entry.size
        self._tombstones.forget(attempt_id, entry.start_before, self.uptime())
        self._changed.set()
