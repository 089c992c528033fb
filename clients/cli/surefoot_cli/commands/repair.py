"""The commands with which a person stops a run or moves it on."""

from typing import TYPE_CHECKING, Literal

import click

from surefoot.options import nonempty, positive, text
from surefoot_cli import parameters
from surefoot_cli.app import command
from surefoot_cli.errors import UsageError
from surefoot_cli.settings import RUNNER, Settings

if TYPE_CHECKING:
    from surefoot.async_client import AsyncClient
    from surefoot.records import Json


@command(RUNNER)
@parameters.run_id
@click.option("--no-undo", is_flag=True, help="Skip the undos that have not begun.")
@parameters.wait
async def cancel(settings: Settings, run_id: str, no_undo: bool, wait: bool) -> None:
    """Stop a run."""
    from surefoot_cli import connection, following, sharing

    async with connection.connect(settings, sharing.joining(run_id)) as client:
        cancelled = await client.cancel(run_id, no_undo=no_undo)
        if wait or connection.is_solo(client):
            cancelled = await client.wait(run_id)
        await following.report(client, cancelled, settings)


@command(RUNNER)
@parameters.run_id
@click.option("--again", is_flag=True, help="Even though it was replayed.")
@parameters.wait
async def resume(settings: Settings, run_id: str, again: bool, wait: bool) -> int:
    """Go on with a failed run."""
    from surefoot_cli import connection, following, sharing

    async with connection.connect(settings, sharing.STARTING) as client:
        resumed = await client.resume(run_id, again=again)
        return await following.follow_or_report(client, resumed, settings, wait)


@command(RUNNER)
@parameters.run_id
@click.option("--again", is_flag=True, help="Even though it was replayed already.")
@parameters.wait
async def replay(settings: Settings, run_id: str, again: bool, wait: bool) -> int:
    """Start a new run with the same inputs."""
    from surefoot_cli import connection, following, sharing

    async with connection.connect(settings, sharing.STARTING) as client:
        replayed = await client.replay(run_id, again=again)
        return await following.follow_or_report(client, replayed, settings, wait)


@command(RUNNER)
@parameters.run_id
@parameters.step_path
@click.option("--reject", is_flag=True, help="Fail the step instead.")
@click.option("--by", type=text, metavar="NAME", help="[default: your login name]")
@click.option("--comment", type=text, default="", metavar="TEXT")
@parameters.wait
async def approve(
    settings: Settings,
    run_id: str,
    path: str,
    reject: bool,
    by: str | None,
    comment: str,
    wait: bool,
) -> int:
    """Answer an approval step."""
    from surefoot_cli import connection, following, sharing

    by = _login_name() if by is None else by
    async with connection.connect(settings, sharing.joining(run_id)) as client:
        answered = await client.approve(run_id, path, reject=reject, by=by, comment=comment)
        return await following.follow_or_report(client, answered, settings, wait)


@command(RUNNER)
@parameters.run_id
@parameters.step_path
@click.argument("verdict", type=click.Choice(("succeeded", "failed", "retry")))
@click.option("--output", type=text, metavar="JSON", help="With succeeded: the step's output.")
@click.option("--note", type=text, default="", metavar="TEXT", help="What you found.")
@click.option("--attempt", type=positive, metavar="N", help="Refuse unless this one is undecided.")
@parameters.wait
async def reconcile(
    settings: Settings,
    run_id: str,
    path: str,
    verdict: Literal["succeeded", "failed", "retry"],
    output: str | None,
    note: str,
    attempt: int | None,
    wait: bool,
) -> int:
    """Settle an unknown outcome."""
    from surefoot_cli import connection, following, sharing

    if output is not None and verdict != "succeeded":
        raise UsageError("--output goes only with the verdict `succeeded`")
    value = None if output is None else _parse_json("--output", output)
    async with connection.connect(settings, sharing.joining(run_id)) as client:
        attempt = attempt or await _undecided_attempt(client, run_id, path, settings)
        decided = await client.reconcile(
            run_id, path, verdict, attempt=attempt, output=value, note=note
        )
        return await following.follow_or_report(client, decided, settings, wait)


@command(RUNNER, flags={"data": "--data-folder"})
@click.argument("event", type=nonempty)
@click.option("--key", type=text, default="", metavar="KEY", help="[default: the empty key]")
@click.option("--data", "written", type=text, metavar="JSON", help="The waiting step's output.")
@click.option("--request-id", type=text, metavar="ID", help="Sends it once for this id.")
@parameters.wait
async def send(
    settings: Settings,
    event: str,
    key: str,
    written: str | None,
    request_id: str | None,
    wait: bool,
) -> int:
    """Send an event to the step that waits for it."""
    from surefoot_cli import connection, following, reports, sharing

    value = None if written is None else _parse_json("--data", written)
    async with connection.connect(settings, sharing.Intent(advances=True)) as client:
        run_id = await client.send_event(event, key, value, request_id=request_id)
        if run_id and (wait or connection.is_solo(client)):
            return await following.follow(client, run_id, settings, outlive_reader=True)
    if settings.json:
        await reports.print_json({"run_id": run_id})
    elif run_id:
        print(f"Sent to run {run_id}.")
    else:
        print(
            "No step waits for this event and key. It is kept for 7 days for the first that does."
        )
    return 0


async def _undecided_attempt(
    client: "AsyncClient", run_id: str, path: str, settings: Settings
) -> int:
    from surefoot_cli.display import summary
    from surefoot_server.problems import refusal

    async for step in client.steps(run_id, paths=[path], to_reconcile=True, brief=True):
        return step.attempts[-1].number
    raise refusal(
        "not_undecided",
        f"run {run_id} has no unknown outcome at {path}",
        f"`{summary.command(settings, 'show', run_id)}` lists what there is to reconcile.",
    )


def _parse_json(flag: str, written: str) -> "Json":
    from surefoot_server import data
    from surefoot_server.problems import refusal

    try:
        return data.parse(written)
    except data.InvalidData as error:
        hint = f"Text needs JSON's quotes inside the shell's: {flag} '\"sent\"'."
        hint += " The data folder is --data-folder here." * (flag == "--data")
        raise refusal("invalid_input", f"{flag}: {error}", hint) from None


def _login_name() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return ""
