"""The commands that run an orchestrator and look after it."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from surefoot.options import FILE
from surefoot_cli.app import command
from surefoot_cli.display.text import line, notice, print_table
from surefoot_cli.errors import UsageError
from surefoot_cli.settings import CLIENT, MIGRATOR, SERVER, Settings

if TYPE_CHECKING:
    from surefoot.records import ExecutorInfo
    from surefoot_server.server import Server


@command(SERVER)
async def serve(settings: Settings) -> None:
    """Run the orchestrator."""
    import asyncio

    from surefoot_cli import hosting
    from surefoot_console import create_app
    from surefoot_server.telemetry import logs

    default_format = "text" if sys.stderr.isatty() else "json"
    logs.configure(settings.log_level, settings.log_format or default_format)
    with suppress(asyncio.CancelledError):  # A signal is how a service is meant to end.
        await hosting.wait_for_short_command(settings.data)
        async with hosting.host(hosting.service_settings(settings), create_app) as server:
            _announce(server, settings)
            await asyncio.Event().wait()


@command(CLIENT)
async def executors(settings: Settings) -> None:
    """List the executors and their load."""
    from surefoot import words
    from surefoot_cli import connection, reports

    listed, queued = [], {}
    if connection.has_state(settings):
        async with connection.connect(settings) as client:
            listed = [executor async for executor in client.executors()]
            queued = await client.queued()
    if settings.json:
        await reports.print_json({"executors": listed, "queued": queued})
        return
    if listed:
        print_table(("EXECUTOR", "KINDS", "BUSY", "STATUS"), list(map(_row, listed)))
    else:
        notice("No executors are running. Local ones start when a step needs them.")
    for kind, count in sorted(queued.items()):
        if count:
            print(line(f"{words.count(count, 'step')} queued for {kind}"))


@command(CLIENT)
@click.argument("file", type=FILE)
async def backup(settings: Settings, file: Path) -> None:
    """Copy the state while runs go on."""
    from surefoot import words
    from surefoot_cli import connection, reports
    from surefoot_server.problems import refusal

    async with connection.connect(settings) as client:
        try:
            size = await client.backup(file)
        except FileExistsError:
            hint = "A backup never overwrites a file. Choose another name."
            raise refusal("file_exists", f"{file} already exists", hint) from None
        except OSError as error:
            raise refusal("io_error", f"cannot write {file}: {error.strerror}") from None
    if settings.json:
        await reports.print_json({"file": str(file), "bytes": size})
    else:
        print(line(f"Wrote {words.count(size, 'byte')} to {file}"))


@command(CLIENT)
async def nodes(settings: Settings) -> None:
    """List a cluster's nodes and what they own."""
    from surefoot_cli import connection, reports

    async with connection.connect(settings) as client:
        listed = await client.nodes()
    if settings.json:
        await reports.print_json(listed)
    elif listed:
        rows = [
            (it.name, it.address, it.version, str(it.partitions), str(it.runs)) for it in listed
        ]
        print_table(("NODE", "ADDRESS", "VERSION", "PARTITIONS", "RUNS"), rows)
    else:
        notice("This orchestrator is not part of a cluster.")


@command(MIGRATOR)
async def migrate(settings: Settings) -> None:
    """Move a data folder into an empty PostgreSQL database."""
    from surefoot import words
    from surefoot_server import storage

    if not settings.database:
        raise UsageError("name the database with --database or SUREFOOT_DATABASE")
    sizes = await storage.migrate(
        settings.data, settings.secrets, settings.database, settings.insecure
    )
    if settings.json:
        print(json.dumps({name: sizes[name] for name in ("flows", "runs", "steps")}))
    else:
        print(
            f"Moved {words.count(sizes['runs'], 'run')}. Unfinished ones go on when a node starts."
        )


def _announce(server: "Server", settings: Settings) -> None:
    if settings.json:
        print(json.dumps({"address": server.address, "http": server.http_address}), flush=True)
        return
    token = "the one you gave" if settings.token else f"in {settings.data / 'token'}"
    print(f"Listening on {server.address}")
    print(f"Console at {'https' if settings.tls_cert else 'http'}://{server.http_address}")
    print(line(f"The token is {token}"), flush=True)


def _row(executor: "ExecutorInfo") -> tuple[str, ...]:
    status = executor.status + (f": {executor.problem}" if executor.problem else "")
    busy = f"{executor.running} of {executor.capacity}"
    tags = f" (tags: {', '.join(executor.tags)})" if executor.tags else ""
    return executor.address, ", ".join(executor.kinds) + tags, busy, status
