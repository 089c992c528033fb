"""Follows a run until it ends or needs a person, and reports how it stands."""

import asyncio
import sys
from argparse import Namespace
from contextlib import aclosing, closing
from typing import Protocol

from surefoot.async_client import AsyncClient
from surefoot.records import Run, Update
from surefoot_cli import reports, signals
from surefoot_cli.display import summary
from surefoot_cli.display.lines import LineView
from surefoot_cli.display.text import discard_output

NEEDS_PERSON = 4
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


async def follow(client: AsyncClient, run_id: str, args: Namespace, see_through: bool) -> int:
    """Returns the exit status. With `see_through`, a reader that leaves does not end it."""
    watch = summary.command(args, "watch", run_id)
    signals.set_farewell(f"Left run {run_id} as it is. To go on with it: {watch}")
    if view := _view(args):
        try:
            with closing(view):
                await _show(client, run_id, view)
        except BrokenPipeError:
            if not see_through:
                raise
            discard_output()
    run = await client.wait(run_id)
    signals.set_farewell(None)
    try:
        await report(client, run, args)
    except BrokenPipeError:
        discard_output()
    return EXIT_STATUSES.get(run.status, NEEDS_PERSON)


async def report(client: AsyncClient, run: Run, args: Namespace) -> None:
    if args.json:
        await reports.print_run(client, run)
    else:
        summary.print_outcome(run, args)
    await summary.print_next_steps(client, run, args)
    sys.stdout.flush()


def is_settled(run: Run | None) -> bool:
    return run is not None and (run.ended or (run.needs_person and not run.cancelling))


def _view(args: Namespace) -> View | None:
    stream = sys.stderr if args.json else sys.stdout
    if stream.isatty():
        from surefoot_cli.display.live import LiveView, open_console

        if (console := open_console(stream)).is_interactive:
            return LiveView(console)
    return None if args.json else LineView()


async def _show(client: AsyncClient, run_id: str, view: View) -> None:
    async with aclosing(client.watch(run_id, brief=True, logs=True)) as updates:
        async for update in updates:
            # A pager that stops reading must not stall an orchestrator on this event loop.
            await asyncio.to_thread(view.show, update)
            if is_settled(update.run):
                return
