"""The commands on flow files and published flows."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from surefoot_cli import parameters
from surefoot_cli.app import command
from surefoot_cli.display.text import line, notice, print_table
from surefoot_cli.settings import CLIENT, OFFLINE, Settings

if TYPE_CHECKING:
    from surefoot.records import Flow, PublishedFlow, Trigger


@command(OFFLINE)
@parameters.files
def validate(settings: Settings, files: tuple[Path, ...]) -> None:
    """Check flow files and explain their steps."""
    from surefoot_cli import flow_files
    from surefoot_cli.display import outline
    from surefoot_server.problems import Problem, Refused

    valid = []
    problems: list[Problem] = []
    for path in files:
        try:
            valid.append(flow_files.read_with_neighbours(path)[0])
        except Refused as refused:
            problems += refused.problems
    if not settings.json:
        for flow in valid:
            print("\n".join(map(line, outline.explain(flow))), flush=True)
    elif not problems:
        print(json.dumps({"problems": [], "flows": list(map(outline.describe, valid))}))
    if problems:
        raise Refused(*dict.fromkeys(problems))


@command(CLIENT)
@parameters.files
async def publish(settings: Settings, files: tuple[Path, ...]) -> None:
    """Store flows as new versions."""
    from surefoot_cli import connection, flow_files, reports

    read = flow_files.read_all(files)
    async with connection.connect(settings, create=True) as client:
        versions = await flow_files.publish(client, read)
    published = [versions[flow.name] for flow in read]
    if settings.json:
        await reports.print_json(list(map(describe, published)))
        return
    for flow in published:
        print_published(flow)


@command(CLIENT)
async def flows(settings: Settings) -> None:
    """List the published flows."""
    from surefoot_cli import connection, reports

    listed = []
    if connection.has_state(settings):
        async with connection.connect(settings) as client:
            listed = [flow async for flow in client.flows()]
    if settings.json:
        await reports.print_json(list(map(describe, listed)))
    elif listed:
        print_table(("FLOW", "VERSION", "TRIGGERS", "DESCRIPTION"), list(map(_row, listed)))
    else:
        notice("No flows.")


@command(OFFLINE)
@click.option("--tests", is_flag=True, help="That of test files instead.")
def schema(settings: Settings, tests: bool) -> None:
    """Print the JSON Schema of flow files."""
    from surefoot_server.flows import flow_schema
    from surefoot_server.testing.json_schema import tests_schema

    print(json.dumps(tests_schema() if tests else flow_schema(), indent=2))


def describe(flow: "Flow") -> dict[str, object]:
    keys = ("name", "version", "description", "published_at", "inputs", "triggers", "paused")
    keys_after_a_change = ("retired", "created", "trigger_changes")
    return {key: getattr(flow, key) for key in (*keys, *keys_after_a_change) if hasattr(flow, key)}


def print_published(flow: "PublishedFlow") -> None:
    print(line(f"{flow.name} v{flow.version}: {'published' if flow.created else 'unchanged'}"))
    for each in flow.trigger_changes:
        text = f"  {each.change} {_trigger(each.trigger)}"
        if each.previous and each.previous != each.trigger:
            text += f", which was {_trigger(each.previous)}"
        print(line(text))
    if flow.paused:
        print("  It is still paused.")


def _trigger(trigger: "Trigger") -> str:
    if trigger.webhook:
        return f"webhook /hooks/{trigger.webhook}"
    return f"schedule {trigger.schedule} ({trigger.timezone})"


def _row(flow: "Flow") -> tuple[str, ...]:
    triggers = "; ".join(each.schedule or f"/hooks/{each.webhook}" for each in flow.triggers)
    return (
        flow.name,
        f"{flow.version}{' (paused)' * flow.paused}",
        triggers,
        flow.description.strip(),
    )
