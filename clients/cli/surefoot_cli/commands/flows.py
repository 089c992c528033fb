"""The commands on published flows."""

from argparse import Namespace

from surefoot.records import Flow
from surefoot_cli import reports
from surefoot_cli.connection import connect, has_state
from surefoot_cli.display.text import line, notice, print_table


async def publish(args: Namespace) -> int:
    from surefoot_cli import flow_files

    read = flow_files.read_all(args.files)
    async with connect(args, create=True) as client:
        versions = await flow_files.publish(client, read)
    published = [versions[flow.name] for flow in read]
    if args.json:
        await reports.print_json([_report(flow) | {"created": flow.created} for flow in published])
        return 0
    for flow in published:
        print(line(f"{flow.name} v{flow.version}: {'published' if flow.created else 'unchanged'}"))
    return 0


async def flows(args: Namespace) -> int:
    listed = []
    if has_state(args):
        async with connect(args) as client:
            listed = [flow async for flow in client.flows()]
    if args.json:
        await reports.print_json(list(map(_report, listed)))
    elif listed:
        print_table(("FLOW", "VERSION", "TRIGGERS", "DESCRIPTION"), list(map(_row, listed)))
    else:
        notice("No flows.")
    return 0


def _report(flow: Flow) -> dict[str, object]:
    keys = ("name", "version", "description", "published_at", "inputs", "triggers")
    return {key: getattr(flow, key) for key in keys}


def _row(flow: Flow) -> tuple[str, ...]:
    triggers = "; ".join(each.schedule or f"/hooks/{each.webhook}" for each in flow.triggers)
    return flow.name, str(flow.version), triggers, flow.description.strip()
