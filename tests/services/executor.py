"""Runs single attempts on an executor, over real gRPC."""

import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

from surefoot import exact_json, transport
from surefoot.v1 import executor_pb2 as pb
from surefoot.v1 import executor_pb2_grpc as rpc
from surefoot_executors.kit import Settings, serving

TOKEN = "test-token"


@dataclass
class Failed:
    code: str
    message: str
    details: dict
    retryable: bool
    retry_after: float | None
    effect: str

    @property
    def verdict(self):
        """All that the orchestrator decides by."""
        return self.code, self.effect, "retryable" if self.retryable else "final"


class Steps:
    def __init__(self, kind, stub, instance_id):
        self.stub = stub
        self.last_id = ""
        self._kind = kind
        self._instance_id = instance_id

    async def attempt(self, config, inputs=None, *, timeout=60, step_key="key", **fields):
        self.last_id = uuid.uuid4().hex
        request = pb.ExecuteRequest(
            attempt_id=self.last_id,
            instance_id=self._instance_id,
            kind=self._kind,
            config_json=exact_json.dumps(config),
            inputs_json=exact_json.dumps(inputs or {}),
            time_allowed=timedelta(seconds=timeout),
            step_key=step_key,
            **fields,
        )
        return await self.stub.Execute(request, metadata=transport.bearer(TOKEN))

    async def output(self, *args, **options):
        response = await self.attempt(*args, **options)
        assert response.success.output_json, response
        return exact_json.loads(response.success.output_json)

    async def failure(self, *args, **options):
        response = await self.attempt(*args, **options)
        assert response.HasField("failure"), response
        failure = response.failure
        wait = failure.retry_after.ToTimedelta().total_seconds()
        return Failed(
            failure.code,
            failure.message,
            exact_json.loads(failure.details_json or "{}"),
            failure.retryable,
            wait if failure.HasField("retry_after") else None,
            pb.Effect.Name(failure.effect).removeprefix("EFFECT_").lower(),
        )

    async def cancel(self):
        """Cancels the attempt that was started last."""
        request = pb.CancelRequest(attempt_id=self.last_id)
        await self.stub.Cancel(request, metadata=transport.bearer(TOKEN))

    async def pages(self):
        request = pb.ReadPagesRequest(attempt_id=self.last_id)
        async for page in self.stub.ReadPages(request, metadata=transport.bearer(TOKEN)):
            yield exact_json.loads(page.items_json)


@asynccontextmanager
async def executor_of(kind, **settings):
    async with (
        serving([kind], Settings(token=TOKEN, **settings)) as address,
        transport.open_channel(address, None, False) as channel,
    ):
        stub = rpc.ExecutorStub(channel)
        described = await stub.Describe(pb.DescribeRequest(), metadata=transport.bearer(TOKEN))
        yield Steps(kind.name, stub, described.instance_id)
