"""The commands that read what runs have done."""

import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

import click

from surefoot.options import nonempty, positive
from surefoot_cli import parameters
from surefoot_cli.app import command
from surefoot_cli.display.text import notice, print_table
from surefoot_cli.settings import CLIENT, RUNNER, Settings

if TYPE_CHECKING:
    from surefoot.async_client import AsyncClient
    from surefoot.records import Run

RUNS_ON_A_TERMINAL = 50


@command(CLIENT)
@parameters.run_filters
@click.option("--limit", type=positive, metavar="N", help="[default: 50 on a terminal, else all]")
async def runs(settings: Settings, limit: int | None, **filters: Any) -> None:
    """List runs, newest first."""
    from surefoot_cli import reports

    if settings.json:
        await reports.print_json(_list_runs(settings, limit, filters))
        return
    shown = limit or (RUNS_ON_A_TERMINAL if sys.stdout.isatty() else None)
    rows = [_row(run) async for run in _list_runs(settings, shown, filters)]
    if rows:
        print_table(("RUN", "FLOW", "STARTED", "TOOK", "STATUS"), rows)
    else:
        notice("No runs.")
    if len(rows) == shown and not limit:
        notice(f"These are the latest {shown}. --limit N shows more.")


@command(CLIENT)
@parameters.run_id
@click.option("--step", "path", type=nonempty, metavar="PATH", help="Show one step in full.")
async def show(settings: Settings, run_id: str, path: str | None) -> None:
    """Show a run and its steps."""
    from surefoot_cli import connection, following, reports
    from surefoot_cli.display import summary

    async with connection.connect(settings) as client:
        run = await client.get_run(run_id)
        if path:
            await _check_reached(client, run.id, path)
        if settings.json:
            await reports.print_run(client, run, path)
        elif path:
            async for step in client.steps(run.id, paths=[path]):
                summary.print_step(step)
        else:
            from surefoot_cli.display.live import open_console, print_tree
            from surefoot_cli.display.tree import Tree

            tree = Tree()
            async for step in client.steps(run.id, brief=True):
                tree.add(step)
            print_tree(open_console(sys.stdout), run, tree)
            await following.report(client, run, settings)


@command(RUNNER)
@parameters.run_id
@click.option("--step", "path", type=nonempty, metavar="PATH", help="Only this step's lines.")
@click.option("-f", "--follow", is_flag=True, help="Go on until the run ends.")
async def logs(settings: Settings, run_id: str, path: str | None, follow: bool) -> None:
    """Print a run's log."""
    import asyncio

    from surefoot_cli import connection, following, reports, sharing
    from surefoot_cli.display import phrases

    intent = sharing.joining(run_id) if follow else sharing.READING
    async with connection.connect(settings, intent) as client:
        if follow:
            entries = following.follow_log(client, run_id, path)
        else:
            if path:
                await _check_reached(client, run_id, path)
            entries = client.logs(run_id, path)
        async with aclosing(entries):
            if settings.json:
                await reports.print_json(entries)
                return
            async for entry in entries:
                time = f"{entry.time.astimezone():%F %T}"
                text = "\n".join(f"{time} {each}" for each in phrases.log_lines(entry))
                if follow:  # A slow reader must not stall an orchestrator on this event loop.
                    await asyncio.to_thread(print, text, flush=True)
                else:
                    print(text)


async def _list_runs(
    settings: Settings, limit: int | None, filters: dict[str, Any]
) -> AsyncGenerator["Run", None]:
    from surefoot_cli import connection

    if not connection.has_state(settings):
        return
    async with connection.connect(settings) as client:
        count = 0
        async for run in client.runs(**filters):
            # The API's list leaves out inputs and outputs, and a report has them.
            yield await client.get_run(run.id) if settings.json else run
            if (count := count + 1) == limit:
                return


def _row(run: "Run") -> tuple[str, ...]:
    from surefoot_cli.display import phrases

    status = phrases.run_status(run)
    if run.undecided and run.status != "outcome_unknown":
        status += f", {run.undecided} to reconcile"
    took = phrases.elapsed(run.created_at, run.ended_at) if run.ended else ""
    started = f"{run.created_at.astimezone():%F %T}"
    return run.id, f"{run.flow} {run.version_name}", started, took, status


async def _check_reached(client: "AsyncClient", run_id: str, path: str) -> None:
    from surefoot_server.problems import refusal

    if not [step async for step in client.steps(run_id, paths=[path], brief=True)]:
        hint = "Inside a loop a path has an index, such as `send[0]`."
        raise refusal("not_found", f"run {run_id} has not reached a step at {path}", hint)
