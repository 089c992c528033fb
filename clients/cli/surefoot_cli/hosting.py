"""Runs an orchestrator inside this process."""

import gc
import sys
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from surefoot import words
from surefoot.transport import Tls
from surefoot_cli import signals
from surefoot_cli.display.text import notice
from surefoot_server.problems import Refused
from surefoot_server.server import Server
from surefoot_server.settings import Settings
from surefoot_server.telemetry import logs


def solo_settings(args: Namespace) -> Settings:
    """For one command's own use: it advances only the runs that someone follows."""
    return Settings(**_shared(args), listen="127.0.0.1:0", local_executors=True, solo=True)


def service_settings(args: Namespace) -> Settings:
    return Settings(
        **_shared(args),
        listen=args.listen,
        http=args.http,
        local_executors=args.local_executors or None,
        tls=Tls.if_any(args.tls_cert, args.tls_key, args.tls_ca),
        lease=args.lease,
        grace=args.grace,
        retention=args.retention,
        max_queued=args.max_queued,
    )


@asynccontextmanager
async def host(settings: Settings, console: Any = None) -> AsyncIterator[Server]:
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


def _shared(args: Namespace) -> dict[str, Any]:
    return {
        "data": args.data,
        "token": args.token,
        "insecure": args.insecure,
        "executors": tuple(args.executor),
        "executor_token": args.executor_token,
        "executor_tls": Tls.if_any(
            args.executor_tls_cert, args.executor_tls_key, args.executor_tls_ca
        ),
        "secrets": args.secrets,
        "deny": tuple(args.deny),
    }
