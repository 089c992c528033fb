"""Follows a run until it ends or needs a person, and reports how it stands."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing, closing, suppress
from typing import Protocol

from surefoot.async_client import AsyncClient
from surefoot.errors import Conflict
from surefoot.records import LogEntry, Run, Update
from surefoot_cli import reports, signals
from surefoot_cli.connection import is_solo, note_following
from surefoot_cli.display import summary
from surefoot_cli.display.lines import LineView
from surefoot_cli.display.text import discard_output, notice
from surefoot_cli.settings import Settings

NEEDS_PERSON = 4
STILL_GOING = 5
EXIT_STATUSES = {
    "success": 0,
    "skipped": 0,
    "failed": 1,
    "cancelled": 1,
    "completed_with_errors": 3,
}


class View(Protocol):
    def show(self, update: Update) -> None: ...

    def close(self) -> None: ...


async def follow(
    client: AsyncClient,
    run_id: str,
    settings: Settings,
    outlive_reader: bool,
    timeout: float | None = None,
) -> int:
    """Returns the exit status. With `outlive_reader`, a closed pipe does not end it."""
    note_following(client, run_id)
    watch = summary.command(settings, "watch", run_id)
    farewell = f"Left run {run_id} as it is. To go on with it: {watch}"
    signals.set_farewell(farewell)
    try:
        async with asyncio.timeout(timeout):
            run = await _until_stopped(client, run_id, settings, outlive_reader)
    except TimeoutError:
        run = await client.get_run(run_id)
    signals.set_farewell(None)
    try:
        await report(client, run, settings)
    except BrokenPipeError:
        discard_output()
    if not _has_stopped(run):
        notice(farewell)
        return STILL_GOING
    return EXIT_STATUSES.get(run.status, NEEDS_PERSON)


async def _until_stopped(
    client: AsyncClient, run_id: str, settings: Settings, outlive_reader: bool
) -> Run:
    if view := _view(settings):
        try:
            with closing(view):
                await _show(client, run_id, view)
        except BrokenPipeError:
            if not outlive_reader:
                raise
            discard_output()
    return await client.wait(run_id)


async def follow_or_report(client: AsyncClient, run: Run, settings: Settings, wait: bool) -> int:
    """With no `surefoot serve`, a run moves only while a command follows it."""
    if wait or is_solo(client):
        return await follow(client, run.id, settings, outlive_reader=True)
    await report(client, run, settings)
    return 0


async def follow_or_cancel(
    client: AsyncClient, starting: Awaitable[Run], settings: Settings
) -> int:
    """Follows a new run, which the first Ctrl-C cancels, even one typed while it starts."""
    interrupted = asyncio.Event()

    async def cancel_when_interrupted() -> None:
        await interrupted.wait()
        with suppress(Conflict):  # It ended by itself first.
            await client.cancel(run.id)
            notice("Cancelling the run. Press Ctrl-C again to leave without waiting for it.")

    with signals.first_ctrl_c(interrupted.set):
        run = await starting
        canceller = asyncio.create_task(cancel_when_interrupted())
        try:
            return await follow(client, run.id, settings, outlive_reader=True)
        finally:
            canceller.cancel()


async def follow_log(
    client: AsyncClient, run_id: str, path: str | None
) -> AsyncGenerator[LogEntry, None]:
    async with aclosing(client.watch(run_id, brief=True, logs=True)) as updates:
        async for update in updates:
            for entry in update.logs:
                if path in (None, entry.path):
                    yield entry
            if _has_stopped(update.run):
                return


async def report(client: AsyncClient, run: Run, settings: Settings) -> None:
    if settings.json:
        await reports.print_run(client, run)
    else:
        summary.print_outcome(run, settings)
    await summary.print_next_steps(client, run, settings)
    sys.stdout.flush()


def _has_stopped(run: Run | None) -> bool:
    return run is not None and (run.ended or (run.needs_person and not run.cancelling))


def _view(settings: Settings) -> View | None:
    stream = sys.stderr if settings.json else sys.stdout
    if stream.isatty():
        from surefoot_cli.display.live import LiveView, open_console

        if (console := open_console(stream)).is_interactive:
            return LiveView(console)
    return None if settings.json else LineView()


async def _show(client: AsyncClient, run_id: str, view: View) -> None:
    async with aclosing(client.watch(run_id, brief=True, logs=True)) as updates:
        async for update in updates:
            # A pager that stops reading must not stall an orchestrator on this event loop.
            await asyncio.to_thread(view.show, update)
            if _has_stopped(update.run):
                return
