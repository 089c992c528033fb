"""The commands with which a person stops a run or moves it on."""

from typing import TYPE_CHECKING, Any, Literal

import click

from surefoot.options import nonempty, positive, text
from surefoot_cli import parameters
from surefoot_cli.app import Handler, command
from surefoot_cli.display.text import line, notice
from surefoot_cli.errors import UsageError
from surefoot_cli.settings import RUNNER, Settings

if TYPE_CHECKING:
    from surefoot.async_client import AsyncClient
    from surefoot.records import Json, ResumePlan, Run


def _one_or_many(handler: Handler) -> Handler:
    """Adds RUN, and what may stand in its place."""
    for add in (
        click.option("--yes", is_flag=True, help="With filters: do not ask."),
        click.option("--rate", type=parameters.rate, metavar="N/s", help="With filters: a limit."),
        parameters.run_filters,
        click.option("--dry-run", is_flag=True, help="Say what it would do, and change nothing."),
        parameters.wait,
        click.argument("run_id", type=nonempty, metavar="[RUN]", required=False),
    ):
        handler = add(handler)
    return handler


def _is_many(run_id: str | None, bulk: dict[str, Any], has_plan: bool = False) -> bool:
    given = {name for name, value in bulk.items() if value} - {"wait", "yes"}
    if not run_id and not given - {"rate", "dry_run"}:
        raise UsageError("name a run, or give filters such as --flow and --status")
    if run_id and given - ({"dry_run"} if has_plan else set()):
        what = "filters and --rate" if has_plan else "filters, --rate and --dry-run"
        raise UsageError(f"{what} go in place of RUN, and not with it")
    return not run_id


@command(RUNNER)
@click.option("--no-undo", is_flag=True, help="Skip the undos that have not begun.")
@_one_or_many
async def cancel(settings: Settings, run_id: str, no_undo: bool, **many: Any) -> int:
    """Stop a run, or all that match the filters."""
    from surefoot_cli import bulk, connection, following, sharing

    if _is_many(run_id, many):
        return await bulk.act(settings, "cancel", {"no_undo": no_undo}, **many)
    async with connection.connect(settings, sharing.joining(run_id)) as client:
        cancelled = await client.cancel(run_id, no_undo=no_undo)
        if many["wait"] or connection.is_solo(client):
            cancelled = await client.wait(run_id)
        await following.report(client, cancelled, settings)
    return 0


@command(RUNNER)
@click.option("--version", type=parameters.version, metavar="latest|N", help="Go on with this.")
@click.option(
    "--from",
    "from_paths",
    type=nonempty,
    multiple=True,
    metavar="PATH",
    help="Also run this finished step again. Repeatable.",
)
@click.option(
    "--set-output",
    "outputs",
    type=parameters.assignment,
    multiple=True,
    metavar="PATH=JSON",
    help="Take this as the step's output. Repeatable.",
)
@click.option(
    "--forget",
    type=nonempty,
    multiple=True,
    metavar="PATH",
    help="Let go of this success, although it is not safe to repeat. Repeatable.",
)
@click.option("--again", is_flag=True, help="Even though it was replayed.")
@_one_or_many
async def resume(
    settings: Settings, run_id: str, outputs: tuple[tuple[str, str], ...], **many: Any
) -> int:
    """Go on with a failed run, or all that match the filters."""
    from surefoot_cli import bulk, connection, following, sharing

    options = {name: many.pop(name) for name in ("version", "from_paths", "forget", "again")}
    options["outputs"] = {path: _parse_json(f"--set-output {path}=", it) for path, it in outputs}
    if _is_many(run_id, many, has_plan=True):
        return await bulk.act(settings, "resume", options, **many)
    intent = sharing.READING if many["dry_run"] else sharing.STARTING
    async with connection.connect(settings, intent) as client:
        if many["dry_run"]:
            await _print_plan(await client.plan_resume(run_id, **options), settings)
            run = await client.get_run(run_id, brief=True)
        else:
            run = await client.resume(run_id, **options)
        if options["version"] is None:
            await _mention_newer_versions(client, run)
        if many["dry_run"]:
            return 0
        return await following.follow_or_report(client, run, settings, many["wait"])


@command(RUNNER)
@parameters.version_to_start
@click.option("--again", is_flag=True, help="Even though it was replayed already.")
@_one_or_many
async def replay(
    settings: Settings, run_id: str, version: int | None, again: bool, **many: Any
) -> int:
    """Start a new run with the same inputs, or one for each that matches."""
    from surefoot_cli import bulk, connection, following, sharing

    if _is_many(run_id, many):
        return await bulk.act(settings, "replay", {"again": again, "version": version}, **many)
    async with connection.connect(settings, sharing.STARTING) as client:
        replayed = await client.replay(run_id, again=again, version=version)
        return await following.follow_or_report(client, replayed, settings, many["wait"])


@command(RUNNER)
@click.argument("batch_id", type=nonempty, metavar="BATCH")
@click.option("--stop", is_flag=True, help="Leave the runs that it has not come to.")
@click.option("--wait", is_flag=True, help="Stay until it has come to every run.")
async def batch(settings: Settings, batch_id: str, stop: bool, wait: bool) -> int:
    """Show or stop a resume, replay or cancel of many runs."""
    from surefoot_cli import bulk, connection, sharing

    async with connection.connect(settings, sharing.Intent(advances=wait)) as client:
        found = await (client.stop_batch(batch_id) if stop else client.get_batch(batch_id))
        if wait:
            return await bulk.finish(client, settings, found, wait=False)
        return await bulk.report(client, settings, found)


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


async def _print_plan(plan: "ResumePlan", settings: Settings) -> None:
    from surefoot_cli import reports

    if settings.json:
        await reports.print_json(plan)
        return
    for title, paths, count in (
        ("Kept", plan.kept, plan.kept_count),
        ("Takes the given output", plan.given, 0),
        ("Forgotten", plan.forgotten, 0),
        ("Would run", plan.will_run or ("nothing",), plan.will_run_count),
    ):
        more = [f"and {count - len(paths):,} more"] * (count > len(paths))
        if paths:
            print(f"{title}:", *(line(f"  {it}") for it in [*paths, *more]), sep="\n")


async def _mention_newer_versions(client: "AsyncClient", run: "Run") -> None:
    from surefoot.errors import Forbidden

    for name, version in {**run.subflow_versions, run.flow: run.version}.items():
        try:
            latest = (await client.get_flow(name, brief=True)).version if version else 0
        except Forbidden:  # A subflow that the token does not name.
            continue
        if latest > version:
            notice(
                f"The run keeps {name} v{version}, and there is a newer version, v{latest}. "
                "To go on with that, resume with --version latest."
            )


def _parse_json(flag: str, written: str) -> "Json":
    from surefoot_server import data
    from surefoot_server.problems import refusal

    try:
        return data.parse(written)
    except data.InvalidData as error:
        gap = "" if flag.endswith("=") else " "
        hint = f"Text needs JSON's quotes inside the shell's: {flag}{gap}'\"sent\"'."
        hint += " The data folder is --data-folder here." * (flag == "--data")
        raise refusal("invalid_input", f"{flag.rstrip('=')}: {error}", hint) from None


def _login_name() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        return ""
