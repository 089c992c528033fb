"""An executor's gRPC server, from binding to shutdown."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from surefoot import transport
from surefoot.v1 import executor_pb2 as pb
from surefoot.v1 import executor_pb2_grpc as rpc
from surefoot_executors.kit.execution import SHUTDOWN
from surefoot_executors.kit.kind import Kind
from surefoot_executors.kit.ledger import Ledger
from surefoot_executors.kit.service import Service
from surefoot_executors.kit.settings import Settings

# How long a drain waits for the orchestrator to let go, once the last attempt has ended.
ACKNOWLEDGE_SECONDS = 15.0
# How long a shutdown waits for stopped attempts to end, and then for each kind to close.
GRACE_SECONDS = 5.0

_SERVICE_NAME = pb.DESCRIPTOR.services_by_name["Executor"].full_name

logger = logging.getLogger(__name__)


class Server:
    def __init__(self, kinds: Iterable[Kind], settings: Settings) -> None:
        self._kinds = list(kinds)
        if not settings.token:
            raise ValueError("an executor needs a token")
        if len({kind.name for kind in self._kinds}) < len(self._kinds):
            raise ValueError("two kinds have the same name")
        self.ledger = Ledger(self._kinds, settings)
        self._health = health.aio.HealthServicer()
        self._grpc = grpc.aio.server(options=transport.SERVER_OPTIONS)
        rpc.add_ExecutorServicer_to_server(Service(self._kinds, settings, self.ledger), self._grpc)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        reflection.enable_server_reflection(
            [_SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], self._grpc
        )
        self.address = transport.listen(
            self._grpc, settings.listen, settings.tls, settings.insecure
        )

    async def start(self) -> None:
        await self._health.set(_SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
        await self._grpc.start()

    async def drain(self) -> None:
        """Declines new attempts, and returns once nothing would be lost by stopping."""
        self.ledger.draining = True
        await self._health.enter_graceful_shutdown()
        await self.ledger.all_ended()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.ledger.released(), ACKNOWLEDGE_SECONDS)

    async def stop(self) -> None:
        """Stops what is running, reports that to the calls still open, and closes the kinds."""
        # A graceful stop waits for every connected peer, so it is used only if a reply may be due.
        replies_due = self.ledger.draining or self.ledger.busy
        self.ledger.draining = True
        self.ledger.stop_all(SHUTDOWN)
        with suppress(TimeoutError):
            await asyncio.wait_for(self.ledger.all_ended(), GRACE_SECONDS)
        await self._grpc.stop(grace=0.5 if replies_due else None)
        for kind in self._kinds:
            if kind.close is not None:
                try:
                    await asyncio.wait_for(kind.close(), GRACE_SECONDS)
                except Exception:
                    logger.exception("closing %s failed", kind.name)


@asynccontextmanager
async def serving(kinds: Iterable[Kind], settings: Settings) -> AsyncIterator[str]:
    """Serves `kinds` on the running loop, and yields the address. Meant for tests."""
    server = Server(kinds, settings)
    await server.start()
    try:
        yield server.address
    finally:
        await server.stop()
