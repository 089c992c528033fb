"""An orchestrator and executors on the test's own event loop, joined by real gRPC."""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager

import grpc
import pytest
import trustme
from google.rpc import error_details_pb2, status_pb2

from surefoot import transport
from surefoot.v1 import flow_pb2
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot.v1.orchestrator_pb2_grpc import OrchestratorStub
from surefoot_executors.kit import Failure, Kind, Rows, Settings, serving
from tests.services.orchestrator import orchestrator

EXECUTOR_TOKEN = "for-executors"


class Worker:
    """An executor with two kinds that do as their config says. Only `read` is idempotent."""

    def __init__(self):
        self.address = ""
        self.attempts = []
        self.inputs = []
        self.gates = defaultdict(asyncio.Event)

    async def run(self, config, attempt):
        self.attempts.append(attempt)
        self.inputs.append(attempt.inputs)
        for level, text in config.get("log", []):
            attempt.log(text, level)
        if "gate" in config:
            await self.gates[config["gate"]].wait()
        if effect := config.get("fail"):
            said = config.get("say", "told to fail")
            raise Failure("told_to", said, details={"said": said}, effect=effect)
        if "rows" in config:
            rows = Rows()
            rows.extend({"n": n, "text": config["text"]} for n in range(config["rows"]))
            return {"rows": rows}
        return config.get("output")


@asynccontextmanager
async def worker(**settings):
    it = Worker()
    kinds = [Kind("read", it.run, idempotent=True), Kind("write", it.run)]
    async with serving(kinds, Settings(**{"token": EXECUTOR_TOKEN, **settings})) as it.address:
        yield it


def step(id, kind="write", **config):
    return {"id": id, "plugin": {"kind": kind, "config": config}}


def loop(count, *steps, id="each", **keys):
    return {"id": id, "loop": {"items": list(range(count)), "steps": steps, **keys}}


ECHO = {"id": "echo", "transform": "${{ inputs }}"}
APPROVAL = {"id": "ask", "approval": {"message": "Go on?"}}


@asynccontextmanager
async def service(data, *workers, **settings):
    """Yields a server with a `client`, and with `call`, which sends a request just as it is."""
    defaults = {"executors": tuple(it.address for it in workers), "executor_token": EXECUTOR_TOKEN}
    async with (
        orchestrator(data, **defaults | settings) as server,
        transport.open_channel(server.address, None, False) as server.channel,
    ):
        stub, metadata = OrchestratorStub(server.channel), transport.bearer(server.token)

        def call(method, **fields):
            request = getattr(pb, f"{method}Request")(**fields)
            return getattr(stub, method)(request, metadata=metadata)

        server.call = call
        try:
            yield server
        finally:
            server.hurry()


async def answers(call):
    """The messages of a call, whether or not it streams."""
    return [each async for each in call] if hasattr(call, "__aiter__") else [await call]


async def refused(call):
    """The error of a call that must fail, with the `problems` and `violations` of its details."""
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await answers(call)
    error, listed, bad = caught.value, flow_pb2.Problems(), error_details_pb2.BadRequest()
    raw = dict(tuple(error.trailing_metadata())).get("grpc-status-details-bin", b"")
    for detail in status_pb2.Status.FromString(raw).details:
        assert detail.Unpack(listed) or detail.Unpack(bad)
    error.problems, error.omitted = listed.problems, listed.omitted
    error.violations = bad.field_violations
    return error


async def listed(items):
    return [item async for item in items]


class Authority:
    """A CA that writes its PEM files into a folder."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.file = folder / "ca.pem"
        self._ca = trustme.CA()
        self._ca.cert_pem.write_to_path(self.file)

    def issue(self, *names, mutual=True):
        issued = self._ca.issue_cert(*names)
        cert, key = (self.file.with_name(f"{names[0]}.{end}") for end in ("pem", "key"))
        issued.cert_chain_pems[0].write_to_path(cert)
        issued.private_key_pem.write_to_path(key)
        return transport.Tls(cert, key, self.file if mutual else None)


def tls_options(tls, prefix="--tls"):
    return [f"{prefix}-{name}={file}" for name, file in vars(tls).items() if file]
