"""Runs an orchestrator inside this process."""

import asyncio
import gc
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import fields, replace
from pathlib import Path

from surefoot import words
from surefoot.transport import Tls
from surefoot_cli import signals
from surefoot_cli.display.text import notice
from surefoot_cli.settings import Settings
from surefoot_server.folder import find_owner
from surefoot_server.named_tokens import is_named
from surefoot_server.problems import Refused
from surefoot_server.server import Console, Server
from surefoot_server.settings import Settings as ServerSettings
from surefoot_server.telemetry import logs

_SHORT_COMMAND_SECONDS = 5


def service_settings(settings: Settings) -> ServerSettings:
    names = {each.name for each in fields(ServerSettings)}
    return replace(
        ServerSettings(**{name: value for name, value in vars(settings).items() if name in names}),
        tls=Tls.if_any(settings.tls_cert, settings.tls_key, settings.tls_ca),
        public_url=settings.public_url or f"http{'s' * bool(settings.tls_cert)}://{settings.http}",
        executors=settings.executor,
        executor_tls=Tls.if_any(
            settings.executor_tls_cert, settings.executor_tls_key, settings.executor_tls_ca
        ),
        local_executors=settings.local_executors or None,
        deny=tuple(map(str, settings.deny)),
        proxy=settings.proxy,
    )


def solo_settings(settings: Settings) -> ServerSettings:
    """For one command's own use: it advances only the runs that someone follows."""
    private = replace(service_settings(settings), listen="127.0.0.1:0", http=None, tls=None)
    # A named token is to be checked, and must not become the one that may do everything.
    token = None if is_named(settings.token) else settings.token
    return replace(private, local_executors=True, solo=True, token=token)


async def wait_for_short_command(data: Path) -> None:
    """A command such as `runs` owns the folder for a moment, which should not stop a server."""
    deadline = time.monotonic() + _SHORT_COMMAND_SECONDS
    while (owner := find_owner(data)) and owner.solo and time.monotonic() < deadline:
        await asyncio.sleep(0.05)


@asynccontextmanager
async def host(settings: ServerSettings, console: Console | None = None) -> AsyncIterator[Server]:
    """Leaving waits for the attempts in flight, so that none is left with an unknown outcome."""
    if settings.solo:  # Python's fallback would drop a warning's details, and mask nothing.
        logs.configure("warning", "text")
    # Without -P, a file in the working folder such as email.py would stand in for a module.
    command = [sys.executable, "-P", "-m", "surefoot_executors"]
    async with Server(settings, executor_command=command, console=console) as server:
        # A step makes hundreds of objects and frees them itself, so collecting is mostly waste.
        gc.freeze()
        gc.set_threshold(20_000)
        try:
            yield server
        finally:
            if not signals.start_draining(server.hurry) and server.in_flight and settings.solo:
                attempts = words.count(server.in_flight, "attempt")
                notice(f"Waiting for {attempts} in flight. Ctrl-C leaves without them.")


def is_in_use(refused: Refused) -> bool:
    return refused.problems[0].code == "data_in_use"
