"""The executor under test, and the words in which checks talk to it."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import grpc
from google.protobuf import text_format

from surefoot.transport import bearer
from surefoot.v1 import executor_pb2 as pb
from surefoot.v1 import executor_pb2_grpc as rpc
from surefoot_executors.conformance.samples import Sample, Samples
from surefoot_executors.kit import parse_json, to_json

GRACE_SECONDS = 5.0
# The contract has no sign that an attempt has begun, or has not ended. This much quiet stands in.
SETTLE_SECONDS = 0.3

Call = Awaitable[pb.ExecuteResponse]


class Broken(Exception):
    """The executor broke the contract."""


def expect(holds: object, problem: str) -> None:
    if not holds:
        raise Broken(problem)


def expect_failure(response: pb.ExecuteResponse, code: str) -> None:
    expect(response.failure.code == code, f"expected the failure {code}, got {show(response)}")


def expect_declined(response: pb.ExecuteResponse, reason: pb.Declined.ValueType) -> None:
    expect(
        response.declined == reason, f"expected {pb.Declined.Name(reason)}, got {show(response)}"
    )


def expect_json(text: str, field: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise Broken(f"{field} is not JSON: {error}") from None


async def expect_status(call: Any, what: str, *codes: grpc.StatusCode) -> None:
    status = await call.code()
    expect(status in codes, f"{what} gave {status.name}, not {codes[0].name}")


def show(response: pb.ExecuteResponse) -> str:
    outcome = pb.ExecuteResponse()
    outcome.CopyFrom(response)
    outcome.ClearField("log")
    return text_format.MessageToString(outcome, as_one_line=True)[:200] or "no outcome"


class Subject:
    channel: grpc.aio.Channel
    description: pb.DescribeResponse

    def __init__(self, connect: Callable[[], grpc.aio.Channel], token: str, samples: Samples):
        self.connect = connect
        self.token = token
        self.samples = samples
        self._attempt_ids: list[str] = []

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async with self.connect() as self.channel:
            self.description = await self.call("Describe", pb.DescribeRequest())
            yield

    def call(
        self,
        method: str,
        request: object,
        timeout: float = 30,
        channel: grpc.aio.Channel | None = None,
    ) -> Any:
        stub = rpc.ExecutorStub(channel or self.channel)
        return getattr(stub, method)(request, metadata=bearer(self.token), timeout=timeout)

    def request(self, sample: Sample, **seconds: float) -> pb.ExecuteRequest:
        """A new attempt. The keywords set its durations."""
        attempt_id = f"conformance-{uuid.uuid4()}"
        self._attempt_ids.append(attempt_id)
        request = pb.ExecuteRequest(
            attempt_id=attempt_id,
            instance_id=self.description.instance_id,
            step_key=attempt_id,
            run_id="conformance",
            step_path="check",
            attempt_number=1,
        )
        for field, value in ({"time_allowed": 25.0} | seconds).items():
            getattr(request, field).FromNanoseconds(int(value * 1e9))
        return self.repeat(request, sample)

    def repeat(self, request: pb.ExecuteRequest, sample: Sample) -> pb.ExecuteRequest:
        """The same attempt with other work in it, so that running it again would show."""
        again = pb.ExecuteRequest()
        again.CopyFrom(request)
        again.kind = sample.kind
        again.config_json = to_json(sample.config)
        again.inputs_json = to_json(sample.inputs)
        return again

    def execute(self, request: pb.ExecuteRequest) -> Call:
        deadline = request.time_allowed.ToTimedelta().total_seconds() + GRACE_SECONDS
        call: Call = self.call("Execute", request, deadline)
        return call

    async def running(
        self, request: pb.ExecuteRequest, channel: grpc.aio.Channel | None = None
    ) -> Any:
        """Calls Execute, and returns the call once it has had time to end and has not."""
        call = self.call("Execute", request, channel=channel)
        await self.call("Describe", pb.DescribeRequest(), channel=channel)  # It is sent after.
        await asyncio.sleep(SETTLE_SECONDS)
        await self.expect_open(call)
        return call

    async def expect_open(self, call: Any) -> None:
        if call.done():
            raise Broken(f"the slow attempt should be running, but gave {show(await call)}")

    async def cancel(self, request: pb.ExecuteRequest) -> None:
        await self.call("Cancel", pb.CancelRequest(attempt_id=request.attempt_id))

    async def within_grace(self, call: Call) -> pb.ExecuteResponse:
        try:
            return await asyncio.wait_for(call, GRACE_SECONDS)
        except TimeoutError:
            raise Broken(f"the attempt did not stop within {GRACE_SECONDS:g} s") from None

    async def heartbeat(self, *recorded: str, sender: str = "") -> pb.HeartbeatResponse:
        request = pb.HeartbeatRequest(recorded_attempt_ids=recorded, orchestrator_id=sender)
        response: pb.HeartbeatResponse = await self.call("Heartbeat", request)
        return response

    async def clean_up(self) -> None:
        """Leaves the executor with nothing of the last check running or kept."""
        attempt_ids, self._attempt_ids = self._attempt_ids, []
        with suppress(grpc.aio.AioRpcError):
            for attempt_id in attempt_ids:
                await self.call("Cancel", pb.CancelRequest(attempt_id=attempt_id), GRACE_SECONDS)
            await self.heartbeat(*attempt_ids)
