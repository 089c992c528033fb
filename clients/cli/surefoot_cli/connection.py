"""Finds the orchestrator that a command talks to, and starts one if the data folder has none."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from surefoot import transport
from surefoot.async_client import AsyncClient
from surefoot_cli.display.text import notice
from surefoot_cli.errors import UsageError
from surefoot_cli.settings import Group, Settings, options_of
from surefoot_server.folder import DATABASE, Owner, find_owner
from surefoot_server.problems import Refused, refusal

# How long a folder can be locked by an owner that does not answer, as it starts or stops.
HANDOVER_SECONDS = 30
# How long `surefoot serve` has to come back, before a command takes the folder from under it.
RESTART_SECONDS = 5


@asynccontextmanager
async def connect(settings: Settings, create: bool = False) -> AsyncIterator[AsyncClient]:
    """A client of `--server`, or else of whoever serves `--data`."""
    async with AsyncExitStack() as stack:
        if not (has_state(settings) or create):
            raise refusal(
                "not_found",
                f"there are no flows or runs in {settings.data}",
                "Name the data folder with --data, or a server with --server.",
            )
        try:
            if settings.server:
                _refuse_own_settings(settings, f"the server at {settings.server}")
                client = AsyncClient(
                    settings.server,
                    _remote_token(settings),
                    tls=_tls(settings),
                    insecure=settings.insecure,
                )
            else:
                folder = Folder(settings, stack)
                client = FolderClient(folder, await folder.find_or_start())
        except ValueError as error:  # From `transport`, on TLS files and plain connections.
            raise UsageError(str(error)) from None
        yield await stack.enter_async_context(client)


def has_state(settings: Settings) -> bool:
    if settings.server:
        return True
    if settings.data.exists() and not settings.data.is_dir():
        raise UsageError(f"--data must name a folder, and {settings.data} is a file")
    try:
        (settings.data / DATABASE).stat()
    except FileNotFoundError:
        return False
    return True


def is_solo(client: AsyncClient) -> bool:
    """Whether the client's orchestrator advances only the runs that someone follows."""
    return isinstance(client, FolderClient) and client.owner.solo


class Folder:
    def __init__(self, settings: Settings, stack: AsyncExitStack) -> None:
        self.settings = settings
        self.stack = stack
        self.hosted: Owner | None = None

    async def find_or_start(self) -> Owner:
        deadline, announced = time.monotonic() + HANDOVER_SECONDS, False
        while self.hosted is None:
            if owner := find_owner(self.settings.data):
                if not (owner.solo and _own_settings(self.settings)):
                    _refuse_own_settings(
                        self.settings, f"the server that owns {self.settings.data}"
                    )
                    return owner
                if not announced:
                    notice(f"Waiting for another command to finish with {self.settings.data}.")
                deadline, announced = time.monotonic() + HANDOVER_SECONDS, True
            elif await self._start(last_try=time.monotonic() > deadline):
                continue
            await asyncio.sleep(0.05)
        return self.hosted

    async def _start(self, last_try: bool) -> bool:
        from surefoot_cli import hosting

        try:
            server = await self.stack.enter_async_context(
                hosting.host(hosting.solo_settings(self.settings))
            )
        except Refused as refused:
            if last_try or not hosting.is_in_use(refused):
                raise
            return False
        self.hosted = Owner(address=server.address, token=server.token, solo=True)
        return True


class FolderClient(AsyncClient):
    """Follows a data folder from one owner to the next, and owns it when nobody else does."""

    def __init__(self, folder: Folder, owner: Owner) -> None:
        self.owner = owner
        self._folder = folder
        self._moving = asyncio.Lock()
        super().__init__(
            owner.address,
            owner.token or folder.settings.token,
            tls=self._owner_tls(),
            insecure=folder.settings.insecure,
            connect_timeout=HANDOVER_SECONDS,
            # An owner that drains holds the folder for as long as its attempts take.
            restart_timeout=math.inf,
        )

    async def _before_retry(self, pause: float) -> None:
        await asyncio.sleep(pause)
        settings = self._folder.settings
        async with self._moving:
            deadline = time.monotonic() + (0 if self.owner.solo else RESTART_SECONDS)
            while time.monotonic() < deadline and not find_owner(settings.data):
                await asyncio.sleep(0.1)
            owner = await self._folder.find_or_start()
            if owner != self.owner:
                self.owner = owner
                # Closing the old channel now would cancel other calls that are about to move.
                self._folder.stack.push_async_callback(self._channel.close)
                token = owner.token or settings.token
                self._connect(owner.address, token, self._owner_tls(), settings.insecure)

    def _owner_tls(self) -> transport.Tls | None:
        return None if self.owner.solo else _tls(self._folder.settings)


def _own_settings(settings: Settings) -> list[str]:
    """The typed options that only take effect in an orchestrator that this command starts."""
    return [
        each.flag for name, each in options_of(Group.EXECUTION).items() if name in settings.typed
    ]


def _refuse_own_settings(settings: Settings, server: str) -> None:
    if flags := _own_settings(settings):
        raise UsageError(
            f"{flags[0]} would have no effect, since {server} runs the steps",
            "Give it to `surefoot serve` instead.",
        )


def _remote_token(settings: Settings) -> str | None:
    """The token given, or else the folder's own if `--server` is the folder's owner."""
    if settings.token or not settings.data.is_dir():
        return settings.token or None
    owner = find_owner(settings.data)
    is_owner = owner and owner.address == str(settings.server).replace("localhost:", "127.0.0.1:")
    return owner.token if owner and is_owner else None


def _tls(settings: Settings) -> transport.Tls | None:
    return transport.Tls.if_any(settings.tls_cert, settings.tls_key, settings.tls_ca)
