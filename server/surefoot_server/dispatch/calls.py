"""One attempt, from sending it until its outcome is known or it is given up on.

`Execute` is idempotent, so whatever breaks, the answer is to send the same request again.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

import grpc

from surefoot.v1 import executor_pb2 as pb
from surefoot_server.dispatch import messages
from surefoot_server.dispatch.config import DispatchConfig
from surefoot_server.dispatch.connections import Broken, Connection
from surefoot_server.dispatch.large_outputs import LARGE_BYTES, LargeOutputs
from surefoot_server.dispatch.peers import Peer
from surefoot_server.engine.ports import Assignment, Outcome, Recorder
from surefoot_server.engine.state import Attempt, StepRecord, paged_list
from surefoot_server.flows.durations import format_duration
from surefoot_server.tasks import Tasks

# A quicker attempt's log comes with its outcome, which saves a call.
_FOLLOW_LOG_AFTER = 0.2
# So that when an executor reports a timeout, the time has run out on our clock as well.
_CLOCK_SLACK = 0.005
# After this many error statuses from an executor that is up, the request itself is the trouble.
_MOST_REFUSALS = 3
_LONGEST_PAUSE = 30.0
_NO_REFUSALS = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.UNAUTHENTICATED,
)


@dataclass(frozen=True, slots=True)
class CallServices:
    """What all calls share."""

    config: DispatchConfig
    tasks: Tasks
    large_outputs: LargeOutputs


class Call:
    def __init__(
        self,
        services: CallServices,
        peer: Peer,
        step: StepRecord,
        attempt: Attempt,
        assignment: Assignment | None,
        recorder: Recorder,
        on_end: Callable[[], None],
    ) -> None:
        self._services = services
        self._config = services.config
        self._peer = peer
        self._attempt = attempt
        self._request = _request(services.config, step, attempt, assignment)
        self._recorder = recorder
        self._on_end = on_end
        self._began = time.monotonic()
        self._log_timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        self._stopping = False
        self._grace_timeout: asyncio.Timeout | None = None
        self._helpers: list[asyncio.Task[None]] = []
        peer.keep_lease_of(attempt)

    def stop(self) -> None:
        if not self._stopping:
            self._stopping = True
            self._helpers.append(self._services.tasks.spawn(self._ask_to_stop()))

    async def outcome(self) -> Outcome:
        peer, attempt_id = self._peer, self._attempt.id
        try:
            outcome = await self._outcome_in_time()
        finally:
            if self._log_timer:
                self._log_timer.cancel()
            for helper in self._helpers:
                helper.cancel()
            self._on_end()
        if outcome.may_report:
            peer.to_cancel.add(attempt_id)
            peer.beat_now()
        return outcome

    def acknowledge(self) -> None:
        self._peer.acknowledge(self._attempt.id)

    async def _outcome_in_time(self) -> Outcome:
        left = self._time_left()
        # Two timers in turn, so that a stall of our own does not use up the grace period.
        time_up = None if left is None else self._loop.call_later(left, self._begin_grace)
        self._grace_timeout = asyncio.timeout(None)
        try:
            async with self._grace_timeout:
                return await self._collect(gives_up=True)
        except TimeoutError:
            code = "timeout" if self._time_left() == 0 else "cancelled"
            grace = format_duration(self._config.grace)
            message = f"the attempt was abandoned, since it was not seen to stop within {grace}"
            return messages.abandoned(code, message)
        finally:
            self._grace_timeout = None
            if time_up:
                time_up.cancel()

    def _begin_grace(self) -> None:
        if self._grace_timeout and self._grace_timeout.when() is None:
            self._grace_timeout.reschedule(self._loop.time() + self._config.grace)

    async def _collect(self, gives_up: bool) -> Outcome:
        peer, refusals = self._peer, 0
        while True:
            if self._attempt.instance in peer.ended_instances:
                return messages.restarted()
            if connection := peer.connection:
                if peer.instance != self._attempt.instance:
                    return messages.restarted()
                try:
                    return await self._exchange(connection)
                except Broken as broken:
                    if broken.code is grpc.StatusCode.DEADLINE_EXCEEDED:
                        continue  # `_outcome_in_time` decides what that means.
                    if not _is_refusal(broken, connection):
                        peer.fail(connection, str(broken))
                        continue
                    refusals += 1
                    if gives_up and refusals == _MOST_REFUSALS:
                        message = f"the executor answers with {broken.code.name}: {broken}"
                        return messages.abandoned("executor_error", message)
                    await asyncio.sleep(min(0.05 * refusals**2, _LONGEST_PAUSE))
            elif gives_up and self._is_lost():
                return messages.lost(f"the executor cannot be reached: {peer.problem}", True)
            else:
                await peer.changed()

    async def _exchange(self, connection: Connection) -> Outcome:
        request, peer = self._request, self._peer
        if self._stopping:  # First, so that work which has not begun never does.
            await self._cancel(connection)
        left = self._time_left()
        if left is not None:  # With none left, work that has not begun never does.
            request.time_allowed.FromMicroseconds(int((left + _CLOCK_SLACK) * 1e6) if left else 0)
        timeout = None if left is None else left + self._config.grace
        response = await connection.execute(request, timeout, self._follow_log_soon)
        self._record_log(response)
        success = response.success
        if success.withheld_bytes or (success.ByteSize() > LARGE_BYTES and not success.paged_key):
            return await self._large_output(connection, response)

        outcome = messages.outcome(response)
        if outcome.kind == "success" and (key := response.success.paged_key):
            return await self._with_pages(connection, outcome, key)
        if response.declined == pb.DECLINED_FULL:
            peer.found_full()
        elif outcome.kind == "not_started" and not self._stopping:
            # It is draining, or the request took too long to get there.
            peer.allow_longer_than(self._attempt.start_within)
            await asyncio.sleep(0.05)
        return outcome

    def _record_log(self, response: pb.ExecuteResponse) -> None:
        if response.log:
            self._recorder.log(messages.log_lines(response.log))

    def _lift_time_limit(self) -> None:
        """The work is done, so no time limit applies to fetching its result."""
        if self._grace_timeout and not self._grace_timeout.expired():
            self._grace_timeout.reschedule(None)
        self._grace_timeout = None

    async def _large_output(self, connection: Connection, first: pb.ExecuteResponse) -> Outcome:
        async def fetch() -> pb.ExecuteResponse:
            if not first.success.withheld_bytes:
                return first
            request = pb.ExecuteRequest()
            request.CopyFrom(self._request)
            request.withhold_above = 0
            response: pb.ExecuteResponse = await connection.call("Execute", request, None)
            self._record_log(response)
            return response

        self._lift_time_limit()
        await self._recorder.wait_for_room(first.success.withheld_bytes)
        return await self._services.large_outputs.receive(fetch, self._recorder)

    async def _with_pages(self, connection: Connection, outcome: Outcome, key: str) -> Outcome:
        attempt_id, length = self._attempt.id, 0
        self._lift_time_limit()
        try:
            async for page in connection.stream(
                "ReadPages", pb.ReadPagesRequest(attempt_id=attempt_id)
            ):
                if page.count:
                    await self._recorder.save_page(length, page.count, page.items_json)
                    length += page.count
        except Broken as broken:
            if not _is_refusal(broken, connection):
                raise
            return messages.unusable("invalid_output", f"its pages cannot be read: {broken}")
        outcome.output = {key: paged_list(attempt_id, length), **outcome.output}
        return outcome

    async def _ask_to_stop(self) -> None:
        await self._recorder.commit()
        self._begin_grace()
        if connection := self._peer.connection:
            try:
                await self._cancel(connection)
            except Broken as broken:
                self._peer.fail(connection, str(broken))

    async def _cancel(self, connection: Connection) -> None:
        await self._recorder.commit()  # Why it is stopped goes on record first.
        await connection.call("Cancel", pb.CancelRequest(attempt_id=self._attempt.id), None)

    def _follow_log_soon(self) -> None:
        if self._log_timer is None:
            self._log_timer = self._loop.call_later(_FOLLOW_LOG_AFTER, self._follow_log)

    def _follow_log(self) -> None:
        async def follow() -> None:
            request = pb.ReadLogRequest(attempt_id=self._attempt.id)
            while True:
                if (connection := self._peer.connection) is None:
                    await self._peer.changed()
                    continue
                try:
                    async for message in connection.stream("ReadLog", request):
                        self._recorder.log(messages.log_lines(message.lines))
                    return
                except Broken as broken:
                    early = broken.code is grpc.StatusCode.NOT_FOUND
                    if _is_refusal(broken, connection) and not early:
                        return  # The outcome brings the whole log anyway.
                await asyncio.sleep(_FOLLOW_LOG_AFTER)

        self._helpers.append(self._services.tasks.spawn(follow()))

    def _time_left(self) -> float | None:
        deadline = self._attempt.deadline
        return None if deadline is None else max(deadline - self._config.clock.now(), 0)

    def _is_lost(self) -> bool:
        """Whether it is still unreachable, when it must have stopped the attempt by itself."""
        attempt, peer = self._attempt, self._peer
        may_arrive_for = attempt.started_at + attempt.start_within - self._config.clock.now()
        last_heard_us = max(peer.down_since, time.monotonic() + may_arrive_for)
        if self._config.shared:  # Its last owner may have reached the executor while we could not.
            last_heard_us = max(last_heard_us, self._began)
        return peer.last_tried >= last_heard_us + attempt.lease + self._config.grace


class LateCall(Call):
    """Collects an attempt that was given up on, for however long that takes. Never starts it."""

    def stop(self) -> None:
        pass

    async def outcome(self) -> Outcome:
        self._stopping = True
        self._peer.late_calls += 1
        try:
            return await self._collect(gives_up=False)
        finally:
            self._peer.late_calls -= 1

    def _follow_log_soon(self) -> None:
        pass


def _is_refusal(broken: Broken, connection: Connection) -> bool:
    """Whether the executor itself turned this one call down, as against the connection failing."""
    return broken.code not in _NO_REFUSALS and connection.ready


def _request(
    config: DispatchConfig, step: StepRecord, attempt: Attempt, assignment: Assignment | None
) -> pb.ExecuteRequest:
    request = pb.ExecuteRequest(
        attempt_id=attempt.id,
        instance_id=attempt.instance,
        orchestrator_id=config.orchestrator_id,
        withhold_above=LARGE_BYTES,
        run_id=step.run,
        step_path=step.path,
        attempt_number=attempt.number,
        idempotent=(declared := step.declarations) is not None and declared.recovery == "rerun",
        traceparent=config.traceparent(step, attempt) if config.traceparent else "",
    )
    if assignment:
        request.kind, request.step_key = assignment.kind, assignment.step_key
        request.config_json, request.inputs_json = assignment.config_json, assignment.inputs_json
    for duration, seconds in (
        (request.lease, attempt.lease),
        (request.start_before, attempt.start_before),
    ):
        duration.seconds, duration.nanos = divmod(round(seconds * 1000) * 10**6, 10**9)
    return request
