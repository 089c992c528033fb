"""An orchestrator: its parts put together, and taken apart again in good order."""

import asyncio
import logging
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias

from grpc_health.v1 import health, health_pb2

from surefoot import transport
from surefoot.open_files import raise_open_file_limit
from surefoot_server import context
from surefoot_server.api import authorization, routes
from surefoot_server.api.access import Administering
from surefoot_server.api.approval_links import ApprovalLinks
from surefoot_server.api.authentication import Authenticator
from surefoot_server.api.batches import Batching
from surefoot_server.api.changing import Changing
from surefoot_server.api.editing import Editing
from surefoot_server.api.endpoints import SERVICE, Endpoints
from surefoot_server.api.flows import Flows
from surefoot_server.api.lifecycle import FlowLifecycle
from surefoot_server.api.operating import BACKUP_PREFIX, Operating
from surefoot_server.api.reading import Reading
from surefoot_server.clock import SystemClock
from surefoot_server.cluster import Node
from surefoot_server.dispatch import addresses, discovery, local
from surefoot_server.dispatch.config import Access, DispatchConfig
from surefoot_server.dispatch.pool import Pool
from surefoot_server.engine import Engine
from surefoot_server.engine.ports import Ports, StoreUnavailable
from surefoot_server.expressions import Sandbox
from surefoot_server.folder import Folder, Owner
from surefoot_server.handover import Handover
from surefoot_server.preloading import preload
from surefoot_server.problems import refusal
from surefoot_server.secrets import Links, Secrets
from surefoot_server.settings import Settings
from surefoot_server.storage import open_database
from surefoot_server.store import SqlStore, leases, retention
from surefoot_server.tasks import Tasks
from surefoot_server.telemetry import logs
from surefoot_server.telemetry.observers import Observers
from surefoot_server.triggers.batches import send_batches
from surefoot_server.triggers.schedules import fire_schedules

if TYPE_CHECKING:
    from aiohttp.web import Application

    from surefoot_server.telemetry.traces import Tracer

logger = logging.getLogger(__name__)

# Given the address of an API listener, which it calls as whoever has signed in.
Console: TypeAlias = Callable[[str], "Application"]

# Any of these turns tracing on.
_TRACING = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_TRACES_EXPORTER",
)

_SHORTEST_LEASE = 0.5
_MOST_HTTP_CONNECTIONS = 4096
# How long a shutdown waits for a database that cannot be written.
_LAST_COMMIT_WITHIN = 5.0


class Server:
    """Entering starts it, or raises Refused. Leaving waits for the attempts in flight."""

    def __init__(
        self, settings: Settings, executor_command: Sequence[str], console: Console | None = None
    ) -> None:
        self.address = self.token = ""
        self.http_address: str | None = None
        self._settings = settings
        self._executor_command = executor_command
        self._console = console
        self._observers = Observers()
        self._health = health.aio.HealthServicer()
        self._stack = AsyncExitStack()
        self._tasks = Tasks()
        self._node: Node | None = None
        self._draining = False
        self._hurry = asyncio.Event()
        self._handover = Handover(settings.data)

    async def __aenter__(self) -> Self:
        async with self._stack:
            try:
                await self._start()
            except ValueError as error:
                raise refusal("invalid_setting", str(error)) from None
            except (OSError, sqlite3.OperationalError) as error:
                message = f"cannot start on {self._settings.data}: {error}"
                hint = "Check that its disk has room, and the files' permissions."
                raise refusal("unusable_folder", message, hint) from None
            self._stack = self._stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._stack:
            await self._drain()

    @property
    def in_flight(self) -> int:
        return self._pool.in_flight

    def hurry(self) -> None:
        """Cuts the wait for attempts short, which leaves them as a crash would."""
        self._hurry.set()

    async def _start(self) -> None:
        """Nothing is dispatched until all that can refuse to start has started."""
        settings = self._settings
        if settings.lease < _SHORTEST_LEASE:
            raise ValueError("--lease must be at least 500ms, or it ends between two heartbeats")
        open_files = raise_open_file_limit()
        if settings.database:
            _check_cluster_settings(settings)
        folder = None if settings.database else await self._open_folder()
        self.token = (settings.token or (folder.token() if folder else "")).strip()
        if not (self.token and self.token.isascii() and self.token.isprintable()):
            raise ValueError("the token must be printable ASCII")
        await self._open_engine(folder)
        self._authenticator = Authenticator(self._store.tokens, self.token)
        self._parts = self._api_parts(folder)

        api = routes.new_server(self._endpoints(self._authenticator), self._health)
        self.address = transport.listen(api, settings.listen, settings.tls, settings.insecure)
        if settings.http:
            await self._serve_http(min(open_files // 2, _MOST_HTTP_CONNECTIONS))
        await self._start_executors(folder)
        self._stack.push_async_callback(self._engine.close)
        self._stack.push_async_callback(self._tasks.close)
        await self._engine.start_up()
        if settings.database:
            self._node = Node(self._store, self._engine, self.address, self._sealer, self.token)
            with suppress(StoreUnavailable):  # It has just been reached, so this will pass.
                await self._node.renew()
            self._tasks.supervise("lease", self._node.keep_lease)
        if not settings.solo:
            preload()
            self._start_background_work()
        await self._health.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
        await api.start()
        self._stack.push_async_callback(api.stop, None)
        if folder:
            folder.announce(self.owner)

    @cached_property
    def owner(self) -> Owner:
        """How other commands see it, once it has started."""
        settings = self._settings
        values = context.of_steps(settings) if settings.solo else context.own_values()
        return Owner(
            self.address,
            None if settings.token else self.token,
            settings.solo,
            os.getpid(),
            context.Fingerprint.of(values, self.token),
            self._folder_of_steps,
            str(context.secrets_folder(settings).resolve()),
        )

    async def _open_folder(self) -> Folder:
        if not self._settings.solo:
            await self._handover.take_over()
        self._stack.callback(self._handover.close)
        folder = Folder(self._settings.data)
        self._stack.callback(folder.close)
        for left_by_a_crash in folder.path.glob(BACKUP_PREFIX + "*"):
            left_by_a_crash.unlink()
        return folder

    async def _open_engine(self, folder: Folder | None) -> None:
        settings, clock, sandbox = self._settings, SystemClock(), Sandbox()
        self._stack.callback(sandbox.close)
        if settings.secrets and not settings.secrets.is_dir():
            raise ValueError(f"the secrets folder {settings.secrets} does not exist")
        secrets_folder = context.secrets_folder(settings)
        self._secrets = known = Secrets.from_environment(os.environ, secrets_folder)
        logs.mask_with(known)
        database, protection = await open_database(settings, folder, known)
        self._stack.push_async_callback(database.close)
        self._sealer = protection.sealer
        self._store = store = SqlStore(database, clock, protection)
        self._stack.push_async_callback(store.close)

        tracer = self._open_tracer()
        traceparent = tracer.traceparent if tracer else None
        shared = bool(settings.database)
        config = DispatchConfig(clock, settings.lease, settings.grace, traceparent, shared)
        executor_token = (settings.executor_token or "").strip()
        self._access = Access(executor_token, settings.executor_tls, settings.insecure)
        if settings.executors and executor_token == self.token:
            raise ValueError(
                "SUREFOOT_EXECUTOR_TOKEN must differ from the API's token, "
                "or every executor's host could use the API"
            )
        for address in settings.executors:
            addresses.check(address, self._access)
        self._pool = Pool(config, self._access)

        self._folder_of_steps = str(Path.cwd()) if self._has_local_executors else ""
        ports = Ports(
            clock,
            store,
            sandbox,
            self._pool,
            known,
            Links(settings.public_url, protection.sealer),
            self._observers,
            settings.grace,
            self._folder_of_steps,
        )
        variables = {
            name.removeprefix(context.VAR_PREFIX): value
            for name, value in os.environ.items()
            if name.startswith(context.VAR_PREFIX)
        }
        self._engine = Engine(ports, variables, solo=settings.solo, max_queued=settings.max_queued)

    @property
    def _has_local_executors(self) -> bool:
        wanted = self._settings.local_executors
        return (
            not (self._settings.executors or self._settings.database) if wanted is None else wanted
        )

    def _open_tracer(self) -> "Tracer | None":
        if not any(map(os.environ.get, _TRACING)):
            return None
        try:
            from surefoot_server.telemetry.traces import Tracer
        except ImportError:
            logger.warning("no traces are sent: install Surefoot with its `tracing` extra")
            return None
        tracer = Tracer()
        self._stack.push_async_callback(asyncio.to_thread, tracer.close)  # It sends what is left.
        self._observers.members.append(tracer)
        return tracer

    def _api_parts(self, folder: Folder | None) -> list[object]:
        store, engine = self._store, self._engine
        reading, flows = Reading(store, engine), Flows(store, engine)
        return [
            reading,
            Changing(engine, reading),
            ApprovalLinks(store, engine),
            Batching(store, engine.ports.clock),
            flows,
            FlowLifecycle(store, engine, flows),
            Editing(store, engine),
            Administering(store, self._authenticator),
            Operating(self._pool, store, folder.path if folder else None),
        ]

    def _endpoints(self, authenticator: Authenticator) -> Endpoints:
        return Endpoints(self._parts, authenticator, self._store, self._secrets)

    async def _serve_http(self, most_connections: int) -> None:
        from aiohttp.web import Application  # These are slow to load, and `run` does without.

        from surefoot_server import web
        from surefoot_server.api.connect import ConnectRoutes
        from surefoot_server.telemetry.metrics import Metrics
        from surefoot_server.triggers.webhooks import Webhooks

        metrics = Metrics(self._store, self._pool)
        self._observers.members.append(metrics)
        app = Application()
        if self._console:
            # A listener of its own, which takes sessions and needs no client certificate.
            with_sessions = Authenticator(self._store.tokens, self.token, takes_sessions=True)
            api = routes.new_server(self._endpoints(with_sessions), self._health)
            address = transport.listen(api, "127.0.0.1:0", None, False)
            await api.start()
            self._stack.push_async_callback(api.stop, None)
            app = self._console(address)
        webhooks = Webhooks(self._store, self._engine)
        check_metrics = partial(authorization.check_metrics, self._authenticator)
        web.Routes(webhooks, metrics, check_metrics, self._secrets, self._trouble).add_to(app)
        ConnectRoutes(self._endpoints(self._authenticator)).add_to(app)
        serving = web.serving(app, self._settings, most_connections)
        self.http_address = await self._stack.enter_async_context(serving)
        links = self._engine.ports.links
        if links.public_url.endswith(":0"):  # The system has only now chosen the port.
            links.public_url = links.public_url[:-1] + self.http_address.rpartition(":")[2]

    async def _start_executors(self, folder: Folder | None) -> None:
        settings, pool = self._settings, self._pool
        executors = local.LocalExecutors(
            pool, settings.data / "executors", self._executor_command, settings.deny, settings.proxy
        )
        self._stack.push_async_callback(executors.close)
        self._stack.push_async_callback(pool.close)
        if folder:
            executors.adopt_orphans()
        await discovery.join(pool, settings.executors)
        if self._has_local_executors:
            executors.start_on_demand()

    def _start_background_work(self) -> None:
        store, engine, keep_for = self._store, self._engine, self._settings.retention
        self._observers.members.append(logs.LogObserver())
        self._tasks.supervise("batches", partial(send_batches, store, engine.ports.clock))
        self._tasks.supervise("schedules", partial(fire_schedules, store, engine))
        self._tasks.supervise(
            "retention", partial(retention.keep_tidy, store, SystemClock(), keep_for)
        )

    def _trouble(self) -> str | None:
        if self._draining:
            return "shutting down"
        return "the database cannot be written" if self._store.writer.failure else None

    async def _drain(self) -> None:
        """The API stays up meanwhile, and a run that is accepted waits for the next start."""
        self._draining = True
        await self._health.enter_graceful_shutdown()
        logger.info("shutting down", extra={"attempts_in_flight": self.in_flight})
        if self._node:
            await self._tasks.close()
            await self._node.hand_over()
        ends = [self._pool.drain(), self._hurry.wait()]
        if not self._node:
            ends.append(self._handover.wait_for_successor())
        waits = [asyncio.create_task(end) for end in ends]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()
        unfinished = self._pool.busy_peers()
        await self._tasks.close()
        await self._engine.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._store.commit(), _LAST_COMMIT_WITHIN)
            await self._pool.say_goodbye(unfinished)


def _check_cluster_settings(settings: Settings) -> None:
    if not settings.token:
        raise ValueError("a cluster needs SUREFOOT_TOKEN, the same on every node")
    if settings.local_executors:
        raise ValueError("a cluster has no local executors, since a node's runs must outlive it")
    if settings.lease < 2 * leases.LEASE:
        raise ValueError("in a cluster --lease must be at least 10s, to outlast a node's death")
    if not settings.executors:
        logger.warning(
            "a cluster has no local executors, so actions wait until --executor names one"
        )
