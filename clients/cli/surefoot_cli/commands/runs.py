"""The commands that start a run or follow one."""

from pathlib import Path
from typing import Any

import click

from surefoot.options import FILE, nonempty
from surefoot_cli import parameters
from surefoot_cli.app import Handler, command
from surefoot_cli.display.text import notice
from surefoot_cli.errors import UsageError
from surefoot_cli.parameters import assignment
from surefoot_cli.settings import RUNNER, Settings

Assignments = tuple[tuple[str, str], ...]


def _start_options(handler: Handler) -> Handler:
    def repeatable(flag: str, name: str, help: str, type: object = assignment) -> Any:
        flag, metavar = flag.split()
        help += " Repeatable."
        return click.option(flag, name, type=type, metavar=metavar, multiple=True, help=help)

    for add in (
        click.option("--no-cache", is_flag=True, help="Take no result from the cache."),
        parameters.labels("A label to find the run by."),
        repeatable("--var NAME=TEXT", "variables", "A variable."),
        repeatable(
            "--inputs FILE", "input_files", "Inputs as JSON or YAML; - is standard input.", FILE
        ),
        repeatable("--input NAME=VALUE", "typed_inputs", "An input, read by its declared type."),
    ):
        handler = add(handler)
    return handler


@command(RUNNER)
@click.argument("file", type=FILE)
@_start_options
@click.option("--publish", is_flag=True, help="Publish it first, which arms its triggers.")
@click.option("--step", type=nonempty, metavar="PATH", help="Run only this step.")
@click.option("--with-run", type=nonempty, metavar="RUN", help="The run whose outputs it sees.")
async def run(
    settings: Settings,
    file: Path,
    typed_inputs: Assignments,
    input_files: tuple[Path, ...],
    variables: Assignments,
    labels: dict[str, str],
    no_cache: bool,
    publish: bool,
    step: str | None,
    with_run: str | None,
) -> int:
    """Run a flow file as a draft."""
    from surefoot_cli import connection, flow_files, following, inputs, sharing
    from surefoot_server.flows.inputs import bind_inputs
    from surefoot_server.flows.kinds import FOLDER_DEPENDENT

    if bool(step) != bool(with_run) or (step and publish):
        raise UsageError("--step and --with-run go together, and not with --publish")
    found = flow_files.read_with_neighbours(file)
    flow = found[0]
    types = {name: each.type for name, each in (flow.inputs or {}).items()}
    values = inputs.gather(input_files, typed_inputs, types)
    if not with_run:
        bind_inputs(flow, values)  # Refuses them before anything is created.
    kinds = {step.kind for each in found for step in each.all_steps()}
    intent = sharing.Intent(advances=True, starts=True, uses_folder=bool(kinds & FOLDER_DEPENDENT))
    async with connection.connect(settings, intent, create=not with_run) as client:
        stored = await flow_files.publish(client, found, draft=not publish)
        starting = client.start(
            flow.name,
            values,
            vars=dict(variables),
            labels=labels,
            no_cache=no_cache,
            version=stored[flow.name].version,
            draft=stored[flow.name].draft,
            step=step,
            with_run=with_run,
            subflow_drafts={name: each.draft for name, each in stored.items() if each.draft},
        )
        return await following.follow_or_cancel(client, starting, settings)


@command(RUNNER)
@click.argument("flow", type=nonempty, metavar="NAME")
@_start_options
@parameters.version_to_start
@click.option("--request-id", type=nonempty, metavar="ID", help="The same id gives the same run.")
@parameters.wait
@click.option(
    "--wait-timeout", type=parameters.duration, metavar="DURATION", help="--wait, for this long."
)
async def start(
    settings: Settings,
    flow: str,
    typed_inputs: Assignments,
    input_files: tuple[Path, ...],
    variables: Assignments,
    labels: dict[str, str],
    no_cache: bool,
    version: int | None,
    request_id: str | None,
    wait: bool,
    wait_timeout: float | None,
) -> int:
    """Start a run of a published flow."""
    from surefoot_cli import connection, following, sharing
    from surefoot_cli.display import summary

    wait = wait or wait_timeout is not None
    async with connection.connect(settings, sharing.Intent(advances=wait, starts=True)) as client:
        values = {}
        if typed_inputs or input_files:
            from surefoot_cli import inputs

            declared = (
                (await client.get_flow(flow, version, brief=True)).inputs if typed_inputs else ()
            )
            values = inputs.gather(input_files, typed_inputs, {it.name: it.type for it in declared})
        started = await client.start(
            flow,
            values,
            vars=dict(variables),
            labels=labels,
            no_cache=no_cache,
            version=version,
            request_id=request_id,
        )
        if wait:
            return await following.follow(client, started.id, settings, True, wait_timeout)
        if settings.json:
            await following.report(client, started, settings)
        else:
            print(started.id)
        if connection.is_solo(client):
            watch = summary.command(settings, "watch", started.id)
            notice(f"The run is recorded. Nothing will run it until `surefoot serve` or `{watch}`.")
        return 0


@command(RUNNER)
@parameters.run_id
async def watch(settings: Settings, run_id: str) -> int:
    """Follow a run until it ends."""
    from surefoot_cli import connection, following, sharing

    async with connection.connect(settings, sharing.joining(run_id)) as client:
        return await following.follow(client, run_id, settings, outlive_reader=False)
