"""The commands that start a run or move it on."""

import asyncio
import getpass
from argparse import Namespace
from contextlib import suppress

from surefoot.async_client import AsyncClient
from surefoot.errors import Conflict
from surefoot.records import Json, Run
from surefoot_cli import following, signals
from surefoot_cli.connection import connect, is_solo
from surefoot_cli.display import summary
from surefoot_cli.display.text import notice
from surefoot_cli.options import UsageError
from surefoot_server import data
from surefoot_server.problems import refusal


async def run(args: Namespace) -> int:
    # Reading flows takes libraries that are slow to load, and that the other commands do without.
    from surefoot_cli import flow_files, inputs
    from surefoot_server.flows.inputs import bind_inputs

    found = flow_files.read_with_neighbours(args.file)
    flow = found[0]
    values = inputs.gather(args, {name: each.type for name, each in (flow.inputs or {}).items()})
    bind_inputs(flow, values)  # Refuses them before anything is created.
    async with connect(args, create=True) as client:
        version = (await flow_files.publish(client, found))[flow.name].version
        interrupted = asyncio.Event()
        with signals.first_ctrl_c(interrupted.set):
            started = await client.start(
                flow.name, values, vars=dict(args.var), no_cache=args.no_cache, version=version
            )
            canceller = asyncio.create_task(_cancel_on(interrupted, client, started.id))
            try:
                return await following.follow(client, started.id, args, see_through=True)
            finally:
                canceller.cancel()


async def start(args: Namespace) -> int:
    async with connect(args) as client:
        values = {}
        if args.input or args.inputs:
            from surefoot_cli import inputs

            flow = await client.get_flow(args.flow)
            values = inputs.gather(args, {each.name: each.type for each in flow.inputs})
        started = await client.start(args.flow, values, vars=dict(args.var), no_cache=args.no_cache)
        if args.wait:
            return await following.follow(client, started.id, args, see_through=True)
        if args.json:
            await following.report(client, started, args)
        else:
            print(started.id)
        if is_solo(client):
            watch = summary.command(args, "watch", started.id)
            notice(f"The run is recorded. Nothing will run it until `surefoot serve` or `{watch}`.")
        return 0


async def watch(args: Namespace) -> int:
    async with connect(args) as client:
        return await following.follow(client, args.run, args, see_through=False)


async def cancel(args: Namespace) -> int:
    async with connect(args) as client:
        cancelled = await client.cancel(args.run)
        if args.wait or is_solo(client):
            cancelled = await client.wait(args.run)
        await following.report(client, cancelled, args)
        return 0


async def resume(args: Namespace) -> int:
    async with connect(args) as client:
        return await _go_on(client, await client.resume(args.run), args)


async def replay(args: Namespace) -> int:
    async with connect(args) as client:
        return await _go_on(client, await client.replay(args.run), args)


async def approve(args: Namespace) -> int:
    by = _login_name() if args.by is None else args.by
    async with connect(args) as client:
        answered = await client.approve(
            args.run, args.path, reject=args.reject, by=by, comment=args.comment
        )
        return await _go_on(client, answered, args)


async def reconcile(args: Namespace) -> int:
    output = _read_output(args)
    async with connect(args) as client:
        attempt = args.attempt or await _undecided_attempt(client, args)
        decided = await client.reconcile(
            args.run, args.path, args.verdict, attempt=attempt, output=output, note=args.note
        )
        return await _go_on(client, decided, args)


async def _go_on(client: AsyncClient, changed: Run, args: Namespace) -> int:
    """With no `surefoot serve`, a run moves only while a command follows it."""
    if args.wait or is_solo(client):
        return await following.follow(client, changed.id, args, see_through=True)
    await following.report(client, changed, args)
    return 0


async def _cancel_on(interrupted: asyncio.Event, client: AsyncClient, run_id: str) -> None:
    await interrupted.wait()
    with suppress(Conflict):  # It ended by itself first.
        await client.cancel(run_id)
        notice("Cancelling the run. Press Ctrl-C again to leave without waiting for it.")


async def _undecided_attempt(client: AsyncClient, args: Namespace) -> int:
    async for step in client.steps(args.run, paths=[args.path], to_reconcile=True, brief=True):
        return step.attempts[-1].number
    raise refusal(
        "not_undecided",
        f"run {args.run} has no unknown outcome at {args.path}",
        f"`{summary.command(args, 'show', args.run)}` lists what there is to reconcile.",
    )


def _read_output(args: Namespace) -> Json:
    if args.output is None:
        return None
    if args.verdict != "succeeded":
        raise UsageError("--output goes only with the verdict `succeeded`")
    try:
        return data.parse(args.output)
    except data.InvalidData as error:
        hint = "Text needs JSON's quotes inside the shell's: --output '\"sent\"'."
        raise refusal("invalid_input", f"--output: {error}", hint) from None


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return ""
