"""`surefoot serve`."""

import asyncio
import json
import sys
import time
from argparse import Namespace
from contextlib import suppress

from surefoot_cli import hosting
from surefoot_cli.display.text import line
from surefoot_console import create_app
from surefoot_server.folder import find_owner
from surefoot_server.server import Server
from surefoot_server.telemetry import logs

# A command such as `surefoot runs` holds the folder for a moment, and should not stop a start.
COMMAND_SECONDS = 5


async def serve(args: Namespace) -> int:
    logs.configure(args.log_level, args.log_format or ("text" if sys.stderr.isatty() else "json"))
    with suppress(asyncio.CancelledError):  # A signal is how a service is meant to end.
        deadline = time.monotonic() + COMMAND_SECONDS
        while (owner := find_owner(args.data)) and owner.solo and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        async with hosting.host(hosting.service_settings(args), create_app) as server:
            _announce(server, args)
            await asyncio.Event().wait()
    return 0


def _announce(server: Server, args: Namespace) -> None:
    if args.json:
        print(json.dumps({"address": server.address, "http": server.http_address}), flush=True)
        return
    token = "the one you gave" if args.token else f"in {args.data / 'token'}"
    print(f"Listening on {server.address}")
    print(f"Console at {'https' if args.tls_cert else 'http'}://{server.http_address}")
    print(line(f"The token is {token}"), flush=True)
