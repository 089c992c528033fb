"""The commands that read what runs have done."""

import asyncio
import sys
from argparse import Namespace
from collections.abc import AsyncGenerator
from contextlib import aclosing

from surefoot.async_client import AsyncClient
from surefoot.records import LogEntry, Run
from surefoot_cli import following, reports
from surefoot_cli.connection import connect, has_state
from surefoot_cli.display import phrases, summary
from surefoot_cli.display.text import notice, print_table
from surefoot_cli.display.tree import Tree
from surefoot_server.problems import refusal

RUNS_ON_A_TERMINAL = 50


async def runs(args: Namespace) -> int:
    if args.json:
        await reports.print_json(_list_runs(args, args.limit))
        return 0
    limit = args.limit or (RUNS_ON_A_TERMINAL if sys.stdout.isatty() else None)
    rows = [_row(run) async for run in _list_runs(args, limit)]
    if rows:
        print_table(("RUN", "FLOW", "STARTED", "TOOK", "STATUS"), rows)
    else:
        notice("No runs.")
    if len(rows) == limit and not args.limit:
        notice(f"These are the latest {limit}. --limit N shows more.")
    return 0


async def show(args: Namespace) -> int:
    async with connect(args) as client:
        run = await client.get_run(args.run)
        if args.step:
            await _check_reached(client, run.id, args.step)
        if args.json:
            await reports.print_run(client, run, args.step)
        elif args.step:
            async for step in client.steps(run.id, paths=[args.step]):
                summary.print_step(step)
        else:
            from surefoot_cli.display.live import open_console, print_tree

            tree = Tree()
            async for step in client.steps(run.id, brief=True):
                tree.add(step)
            print_tree(open_console(sys.stdout), run, tree)
            await following.report(client, run, args)
    return 0


async def logs(args: Namespace) -> int:
    async with connect(args) as client:
        if args.follow:
            entries = _follow_log(client, args.run, args.step)
        else:
            if args.step:
                await _check_reached(client, args.run, args.step)
            entries = client.logs(args.run, args.step)
        async with aclosing(entries):
            if args.json:
                await reports.print_json(entries)
            else:
                async for entry in entries:
                    time = f"{entry.time.astimezone():%F %T}"
                    text = "\n".join(f"{time} {each}" for each in phrases.log_lines(entry))
                    if args.follow:  # A run may be going on this event loop.
                        await asyncio.to_thread(print, text, flush=True)
                    else:
                        print(text)
    return 0


async def _list_runs(args: Namespace, limit: int | None) -> AsyncGenerator[Run, None]:
    if not has_state(args):
        return
    async with connect(args) as client:
        count = 0
        async for run in client.runs(
            flow=args.flow,
            status=args.status,
            to_reconcile=args.to_reconcile,
            to_approve=args.to_approve,
        ):
            # The API's list leaves out inputs and outputs, and a report has them.
            yield await client.get_run(run.id) if args.json else run
            if (count := count + 1) == limit:
                return


def _row(run: Run) -> tuple[str, ...]:
    status = phrases.run_status(run)
    if run.undecided and run.status != "outcome_unknown":
        status += f", {run.undecided} to reconcile"
    took = phrases.elapsed(run.created_at, run.ended_at) if run.ended else ""
    return (
        run.id,
        f"{run.flow} v{run.version}",
        f"{run.created_at.astimezone():%F %T}",
        took,
        status,
    )


async def _check_reached(client: AsyncClient, run_id: str, path: str) -> None:
    if not [step async for step in client.steps(run_id, paths=[path], brief=True)]:
        hint = "Inside a loop a path has an index, such as `send[0]`."
        raise refusal("not_found", f"run {run_id} has not reached a step at {path}", hint)


async def _follow_log(
    client: AsyncClient, run_id: str, path: str | None
) -> AsyncGenerator[LogEntry, None]:
    async with aclosing(client.watch(run_id, brief=True, logs=True)) as updates:
        async for update in updates:
            for entry in update.logs:
                if path in (None, entry.path):
                    yield entry
            if following.is_settled(update.run):
                return
