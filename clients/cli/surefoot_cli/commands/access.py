"""The commands on tokens, and on the record of what they did."""

import sys
from collections.abc import AsyncGenerator
from datetime import datetime
from typing import TYPE_CHECKING

import click

from surefoot.options import nonempty, positive
from surefoot_cli import parameters
from surefoot_cli.app import command, surefoot
from surefoot_cli.display.text import line, notice, print_table
from surefoot_cli.settings import CLIENT, Settings

if TYPE_CHECKING:
    from surefoot.records import AuditEntry, TokenInfo

ENTRIES_ON_A_TERMINAL = 50


@surefoot.group(no_args_is_help=False)
def token() -> None:
    """Create, list and revoke named tokens."""


@command(CLIENT, token)
@click.argument("name", type=nonempty)
@click.option(
    "--role",
    type=click.Choice(("caller", "viewer", "operator", "developer", "admin")),
    required=True,
)
@click.option(
    "--flow", "flows", type=nonempty, multiple=True, metavar="NAME", help="Only these. Repeatable."
)
@click.option(
    "--expires", type=parameters.time_ahead, metavar="TIME", help="A time, or a duration from now."
)
async def create(
    settings: Settings, name: str, role: str, flows: tuple[str, ...], expires: datetime | None
) -> None:
    """Make a token, and print it once."""
    from surefoot_cli import connection, reports

    async with connection.connect(settings, create=True) as client:
        made = await client.create_token(name, role, flows=flows, expires_at=expires)
    if settings.json:
        await reports.print_json(made)
    else:
        print(made.token)
        notice("Keep it now: it is not shown again.")


@command(CLIENT, token, "list")
async def list_tokens(settings: Settings) -> None:
    """List the named tokens."""
    from surefoot_cli import connection, reports

    async with connection.connect(settings) as client:
        tokens = [each async for each in client.tokens()]
    if settings.json:
        await reports.print_json(tokens)
    elif tokens:
        print_table(("TOKEN", "ROLE", "FLOWS", "EXPIRES"), list(map(_token_row, tokens)))
    else:
        notice("No named tokens.")


@command(CLIENT, token)
@click.argument("name", type=nonempty)
async def revoke(settings: Settings, name: str) -> None:
    """End a token at once."""
    from surefoot_cli import connection, reports

    async with connection.connect(settings) as client:
        await client.revoke_token(name)
    if settings.json:
        await reports.print_json({"name": name, "revoked": True})
    else:
        print(line(f"{name}: revoked"))


@command(CLIENT)
async def whoami(settings: Settings) -> None:
    """Show which token is in use, and what it may do."""
    from surefoot_cli import connection, reports

    async with connection.connect(settings) as client:
        identity = await client.who_am_i()
    if settings.json:
        await reports.print_json(identity)
    else:
        print_table(("TOKEN", "ROLE", "FLOWS", "EXPIRES"), [_token_row(identity)])


@command(CLIENT)
@click.option("--run", "run_id", type=nonempty, metavar="RUN", help="Only changes to this run.")
@click.option("--flow", type=nonempty, metavar="NAME", help="Only to this flow and its runs.")
@click.option("--limit", type=positive, metavar="N", help="[default: 50 on a terminal, else all]")
async def audit(
    settings: Settings, run_id: str | None, flow: str | None, limit: int | None
) -> None:
    """List who changed what, newest first."""
    from surefoot_cli import connection, reports

    is_cut = not (limit or settings.json) and sys.stdout.isatty()
    limit = ENTRIES_ON_A_TERMINAL if is_cut else limit

    async def entries() -> AsyncGenerator["AuditEntry", None]:
        count = 0
        async with connection.connect(settings) as client:
            async for entry in client.audit(run_id=run_id, flow=flow):
                yield entry
                if (count := count + 1) == limit:
                    return

    if settings.json:
        await reports.print_json(entries())
    elif rows := [_entry_row(entry) async for entry in entries()]:
        print_table(("TIME", "BY", "ACTION", "FLOW", "RUN", "DETAILS"), rows)
        if is_cut and len(rows) == limit:
            notice(f"These are the latest {limit}. --limit N shows more.")
    else:
        notice("No changes.")


def _token_row(info: "TokenInfo") -> tuple[str, ...]:
    expires = f"{info.expires_at.astimezone():%F %T}" if info.expires_at else "never"
    return info.name, info.role, ", ".join(info.flows) or "all", expires


def _entry_row(entry: "AuditEntry") -> tuple[str, ...]:
    from surefoot_cli import reports

    time, subject = f"{entry.time.astimezone():%F %T}", (entry.flow or "", entry.run_id or "")
    details = reports.to_text(entry.details) if entry.details else ""
    return time, entry.by, entry.action, *subject, details
