"""Stands where the orchestrator would, in tests of executors."""

import json
import uuid
from contextlib import asynccontextmanager
from datetime import timedelta

import grpc

from surefoot import transport
from surefoot.v1 import executor_pb2 as pb
from surefoot.v1 import executor_pb2_grpc as rpc

TOKEN = "test-token"


class Caller:
    def __init__(self, address, channel):
        self.address = address
        self.channel = channel
        self.description = None

    def call(self, method, request):
        stub = rpc.ExecutorStub(self.channel)
        return getattr(stub, method)(request, metadata=transport.bearer(TOKEN))

    def request(self, config=None, inputs=None, **seconds):
        return pb.ExecuteRequest(
            attempt_id=uuid.uuid4().hex,
            instance_id=self.description.instance_id,
            kind=self.description.kinds[0].name,
            config_json=json.dumps(config or {}),
            inputs_json=json.dumps(inputs or {}),
            **{field: timedelta(seconds=value) for field, value in seconds.items()},
        )

    def execute(self, request):
        return self.call("Execute", request)

    def run(self, config=None, inputs=None, **seconds):
        return self.execute(self.request(config, inputs, **seconds))

    def cancel(self, request):
        return self.call("Cancel", pb.CancelRequest(attempt_id=request.attempt_id))

    def heartbeat(self, *recorded):
        ids = [request.attempt_id for request in recorded]
        return self.call("Heartbeat", pb.HeartbeatRequest(recorded_attempt_ids=ids))

    async def first_line(self, request):
        """Waits for a running attempt to log something."""
        while True:
            stream = self.call("ReadLog", pb.ReadLogRequest(attempt_id=request.attempt_id))
            try:
                return (await stream.read()).lines[0].text
            except grpc.aio.AioRpcError as error:  # ReadLog may overtake Execute.
                assert error.code() == grpc.StatusCode.NOT_FOUND
            finally:
                stream.cancel()


@asynccontextmanager
async def calling(address, tls=None):
    async with transport.open_channel(address, tls, insecure=False) as channel:
        caller = Caller(address, channel)
        caller.description = await caller.call("Describe", pb.DescribeRequest())
        yield caller


def output(response):
    assert response.success.output_json, response
    return json.loads(response.success.output_json)
