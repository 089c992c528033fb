"""The commands that pause, roll back, retire and backfill a published flow."""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from surefoot.options import nonempty, positive
from surefoot_cli import parameters
from surefoot_cli.app import command
from surefoot_cli.commands.flows import describe, print_published
from surefoot_cli.display.text import line, notice, print_table
from surefoot_cli.settings import CLIENT, RUNNER, Settings

if TYPE_CHECKING:
    from surefoot.records import Flow

_flow = click.argument("flow", type=nonempty)


@command(CLIENT)
@_flow
async def pause(settings: Settings, flow: str) -> None:
    """Hold a flow's new runs, and skip its schedules."""
    from surefoot_cli import connection

    async with connection.connect(settings) as client:
        await _report(settings, await client.pause(flow), "paused")


@command(CLIENT)
@_flow
async def unpause(settings: Settings, flow: str) -> None:
    """Let a paused flow's runs go."""
    from surefoot_cli import connection

    async with connection.connect(settings) as client:
        await _report(settings, await client.unpause(flow), "unpaused")


@command(CLIENT)
@_flow
async def retire(settings: Settings, flow: str) -> None:
    """Take a flow out of use, and keep its history."""
    from surefoot_cli import connection

    async with connection.connect(settings) as client:
        await _report(settings, await client.retire(flow), "retired")


@command(CLIENT)
@_flow
@click.argument("version", type=positive)
async def rollback(settings: Settings, flow: str, version: int) -> None:
    """Publish an earlier version's content as the latest."""
    from surefoot_cli import connection, reports

    async with connection.connect(settings) as client:
        published = await client.rollback(flow, version)
    if settings.json:
        await reports.print_json(describe(published))
    else:
        print_published(published)


@command(RUNNER)
@_flow
@click.option("--from", "start", type=parameters.time_ago, metavar="TIME", required=True)
@click.option("--to", "end", type=parameters.end_of_time_ago, metavar="TIME", required=True)
@click.option("--dry-run", is_flag=True, help="List the due times, and start nothing.")
async def backfill(
    settings: Settings, flow: str, start: datetime, end: datetime, dry_run: bool
) -> None:
    """Start a run for each past due time of a schedule."""
    from surefoot_cli import connection, reports, sharing

    async with connection.connect(settings, sharing.Intent(starts=True)) as client:
        runs = await client.backfill(flow, start, end, dry_run=dry_run)
        if connection.is_solo(client) and any(run.created for run in runs):
            notice("The runs are recorded. Nothing will run them until `surefoot serve`.")
    if settings.json:
        await reports.print_json(runs)
    elif runs:
        rows = [
            (
                f"{run.scheduled_for.astimezone():%F %T}",
                run.run_id or "",
                "new" if run.created else "has its run" if run.run_id else "would start",
            )
            for run in runs
        ]
        print_table(("DUE", "RUN", ""), rows)
    else:
        notice("No due time in that span has passed.")


async def _report(settings: Settings, flow: "Flow", done: str) -> None:
    from surefoot_cli import reports

    if settings.json:
        await reports.print_json(describe(flow))
    else:
        print(line(f"{flow.name}: {done}"))
