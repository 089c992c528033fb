"""Reads flow files here, where their script files and subflows are, and publishes them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from surefoot import publishing
from surefoot.records import PublishedFlow
from surefoot_cli.refusals import print_notes
from surefoot_server.flows import check_links, read_flow_file, read_with_subflows
from surefoot_server.flows.model import Flow
from surefoot_server.problems import Problem, Refused

if TYPE_CHECKING:
    from surefoot.async_client import AsyncClient


def read_with_neighbours(path: Path) -> list[Flow]:
    """The file's flow, then the subflows that have a file beside it."""
    flows = read_with_subflows(path)
    print_notes(warning for flow in flows for warning in flow.warnings)
    if problems := check_links(flows[0], {flow.name: flow for flow in flows}, {}):
        raise Refused(*problems)
    return flows


def read_all(paths: Iterable[Path]) -> list[Flow]:
    """These files and no others, or the problems of them all."""
    flows: dict[str, Flow] = {}
    problems: list[Problem] = []
    for path in paths:
        try:
            flow = read_flow_file(path)
        except Refused as refused:
            problems += refused.problems
            continue
        print_notes(flow.warnings)
        first = flows.setdefault(flow.name, flow)
        if first.document != flow.document:
            message = f"{first.file} holds a different flow that is also named `{flow.name}`"
            problems.append(Problem("invalid_flow", message, "Rename one of them.", flow.file))
    for flow in flows.values():
        problems += check_links(flow, flows, {})
    if problems:
        raise Refused(*dict.fromkeys(problems))
    return list(flows.values())


async def publish(
    client: "AsyncClient", flows: Sequence[Flow], draft: bool = False
) -> dict[str, PublishedFlow]:
    """Publishes subflows first, since the server checks a flow against those that it calls."""
    published = {}
    for flow in _callees_first(flows):
        assert flow.file is not None
        files = publishing.script_files(flow.source, Path(flow.file).parent)
        published[flow.name] = await client.publish_source(
            flow.source, file_name=flow.file, files=files, draft=draft
        )
    return published


def _callees_first(flows: Sequence[Flow]) -> list[Flow]:
    unvisited = {flow.name: flow for flow in flows}
    ordered = []

    def visit(name: str) -> None:
        if flow := unvisited.pop(name, None):
            for callee in sorted(flow.subflows()):
                visit(callee)
            ordered.append(flow)

    for flow in flows:
        visit(flow.name)
    return ordered
