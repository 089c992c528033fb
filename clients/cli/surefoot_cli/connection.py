"""Finds the orchestrator that a command talks to, and starts one if the data folder has none."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from surefoot import transport
from surefoot.async_client import AsyncClient
from surefoot_cli import sharing
from surefoot_cli.display.text import notice
from surefoot_cli.errors import UsageError
from surefoot_cli.settings import Settings
from surefoot_cli.sharing import Intent
from surefoot_server.folder import DATABASE, Owner, find_owner, note_followed
from surefoot_server.named_tokens import is_named
from surefoot_server.problems import Refused, refusal

# How long a folder can be locked by an owner that does not answer, as it starts or stops.
HANDOVER_SECONDS = 30
# How long `surefoot serve` has to come back, before a command takes the folder from under it.
RESTART_SECONDS = 5
_MOST_REASONS = 8


@asynccontextmanager
async def connect(
    settings: Settings, intent: Intent = sharing.READING, create: bool = False
) -> AsyncIterator[AsyncClient]:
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
                owner = _owner_at_server(settings)
                sharing.refuse_ignored(settings, intent, owner)
                token = settings.token or (owner.token if owner else None)
                client = AsyncClient(
                    settings.server, token, tls=_tls(settings), insecure=settings.insecure
                )
            else:
                folder = Folder(settings, intent, stack)
                owner = await folder.find_or_start()
                sharing.refuse_ignored(settings, intent, owner)
                client = FolderClient(folder, owner)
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


def note_following(client: AsyncClient, run_id: str) -> None:
    """Lets a command in another terminal watch, answer or cancel the run meanwhile."""
    if isinstance(client, FolderClient):
        client.folder.intent = sharing.joining(run_id)
        client.note_following()


class Folder:
    def __init__(self, settings: Settings, intent: Intent, stack: AsyncExitStack) -> None:
        self.settings = settings
        self.intent = intent
        self.stack = stack
        self.hosted: Owner | None = None

    async def find_or_start(self) -> Owner:
        deadline, announced = time.monotonic() + HANDOVER_SECONDS, False
        while self.hosted is None:
            if owner := find_owner(self.settings.data):
                if not (reasons := sharing.reasons_to_wait(self.settings, self.intent, owner)):
                    return owner
                if not announced:
                    shown = reasons[:_MOST_REASONS] + ["more"] * (len(reasons) > _MOST_REASONS)
                    notice(
                        f"Waiting for another command to finish with {self.settings.data}, "
                        f"since it differs in {', '.join(shown)}."
                    )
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
        self.hosted = server.owner
        return True


class FolderClient(AsyncClient):
    """Follows a data folder from one owner to the next, and owns it when nobody else does."""

    def __init__(self, folder: Folder, owner: Owner) -> None:
        self.owner = owner
        self.folder = folder
        self._moving = asyncio.Lock()
        super().__init__(
            owner.address,
            _token_for(owner, folder.settings),
            tls=self._owner_tls(),
            insecure=folder.settings.insecure,
            connect_timeout=HANDOVER_SECONDS,
            # An owner that drains holds the folder for as long as its attempts take.
            restart_timeout=math.inf,
        )

    async def _before_retry(self, pause: float) -> None:
        await asyncio.sleep(pause)
        settings = self.folder.settings
        async with self._moving:
            deadline = time.monotonic() + (0 if self.owner.solo else RESTART_SECONDS)
            while time.monotonic() < deadline and not find_owner(settings.data):
                await asyncio.sleep(0.1)
            owner = await self.folder.find_or_start()
            if owner != self.owner:
                self.owner = owner
                token = _token_for(owner, settings)
                self._connect([owner.address], token, self._owner_tls(), settings.insecure)

                self.note_following()
                # Too late to refuse: the run may have been accepted, and then goes on there.
                names = sharing.ignored_values(settings, owner)
                if names and self.folder.intent.advances:
                    notice(f"The run goes on without this command's {', '.join(names)}.")

    def note_following(self) -> None:
        if self.owner.solo and (run_id := self.folder.intent.joins):
            note_followed(self.folder.settings.data, self.owner, run_id)

    def _owner_tls(self) -> transport.Tls | None:
        return None if self.owner.solo else _tls(self.folder.settings)


def _token_for(owner: Owner, settings: Settings) -> str | None:
    """The user's own. But the token of a server that is not running means nothing to a command."""
    if owner.solo and not is_named(settings.token):
        return owner.token or settings.token
    return settings.token or owner.token


def _owner_at_server(settings: Settings) -> Owner | None:
    """The folder's owner, if that is who `--server` names."""
    try:
        owner = find_owner(settings.data)
    except PermissionError:  # Another user's folder says nothing about the server.
        return None
    address = str(settings.server).replace("localhost:", "127.0.0.1:")
    return owner if owner and owner.address == address else None


def _tls(settings: Settings) -> transport.Tls | None:
    return transport.Tls.if_any(settings.tls_cert, settings.tls_key, settings.tls_ca)
