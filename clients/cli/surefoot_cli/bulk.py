"""Resuming, replaying or cancelling every run that matches the filters of `runs`."""

import asyncio
import sys
from typing import Any, Literal

from surefoot import words
from surefoot.async_client import AsyncClient
from surefoot.records import Batch
from surefoot_cli import connection, reports, sharing, signals
from surefoot_cli.display import phrases, summary
from surefoot_cli.display.text import line, notice
from surefoot_cli.errors import UsageError
from surefoot_cli.settings import Settings

SOME_REFUSED = 3
_FOLLOWED_AT_ONCE = 100
_DONE = {"resume": "resumed", "replay": "replayed", "cancel": "cancelled"}


async def act(
    settings: Settings,
    action: Literal["resume", "replay", "cancel"],
    options: dict[str, Any],
    *,
    rate: float | None,
    yes: bool,
    dry_run: bool,
    wait: bool,
    **filters: Any,
) -> int:
    intent = sharing.Intent(advances=True, starts=action != "cancel")
    async with connection.connect(settings, sharing.READING if dry_run else intent) as client:
        runs = client.calls.runs(**filters)
        command = getattr(client.calls, action)("", **options)
        count = (await client.start_batch(command, runs, dry_run=True)).matched
        notice(f"{words.count(count, 'run')} {'matches' if count == 1 else 'match'}.")
        if dry_run:
            return await _list(client, settings, filters)
        if count and not yes:
            await _confirm(f"{action.capitalize()} {words.count(count, 'run')}?")
        batch = await client.start_batch(command, runs, rate=rate, max_runs=None if yes else count)
        return await finish(client, settings, batch, wait)


async def finish(client: AsyncClient, settings: Settings, batch: Batch, wait: bool) -> int:
    """Waits for the batch and reports it. With `wait`, or with no server, for its runs too."""
    stop = summary.command(settings, "batch", batch.id, "--stop")
    goes_on = "goes on once there is a server" if connection.is_solo(client) else "goes on"
    signals.set_farewell(f"Batch {batch.id} {goes_on}. To stop it: {stop}")
    batch = await client.get_batch(batch.id, wait=True)
    signals.set_farewell(None)
    if wait or connection.is_solo(client):
        ids = [it.result_run_id async for it in client.batch_runs(batch.id) if it.result_run_id]
        for start in range(0, len(ids), _FOLLOWED_AT_ONCE):
            await asyncio.gather(*map(client.wait, ids[start : start + _FOLLOWED_AT_ONCE]))
    return await report(client, settings, batch)


async def report(client: AsyncClient, settings: Settings, batch: Batch) -> int:
    refusals = client.batch_runs(batch.id, refused_only=True)
    if settings.json:
        await reports.print_json({**vars(batch), "refusals": refusals})
    else:
        async for each in refusals:
            assert each.problem
            print(line(f"{each.run_id}: {each.problem.message} [{each.problem.code}]"))
        left = f", {batch.remaining:,} to go" * bool(batch.remaining)
        done = f"{batch.done:,} of {words.count(batch.matched, 'run')} {_DONE[batch.action]}"
        print(f"Batch {batch.id}: {done}, {batch.refused:,} refused{left}")
    return SOME_REFUSED if batch.refused else 0


async def _list(client: AsyncClient, settings: Settings, filters: dict[str, Any]) -> int:
    if settings.json:
        await reports.print_json(client.runs(**filters))
    else:
        async for run in client.runs(**filters):
            print(line(f"{run.id}  {run.flow} {run.version_name}  {phrases.run_status(run)}"))
    return 0


async def _confirm(question: str) -> None:
    if not sys.stdin.isatty():
        raise UsageError("acting on many runs needs a confirmation", "Add --yes.")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    # Not in a thread, which would outlast Ctrl-C.
    typed, loop = asyncio.Event(), asyncio.get_running_loop()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UsageError("nothing was changed, since it was not confirmed")
