"""Reads flows from the file system, with their script files and subflows."""

from dataclasses import replace
from pathlib import Path

from surefoot_server.flows.compile.flow import read_flow
from surefoot_server.flows.model import Flow
from surefoot_server.flows.source.documents import MAX_FLOW_BYTES
from surefoot_server.problems import Problem, Refused


def read_flow_file(path: Path) -> Flow:
    try:
        content = _read_bytes(path)
    except OSError as error:
        message = f"the file cannot be read: {error.strerror or error}"
        raise Refused(Problem("invalid_flow", message, "Check the path.", str(path))) from None
    flow = read_flow(content, str(path), lambda script: _read_bytes(path.parent / script))
    return replace(flow, source=content)


def read_with_subflows(path: Path) -> list[Flow]:
    """The file's flow, then every flow that it calls, directly or not, with a file beside it."""
    flows = [read_flow_file(path)]
    seen = {flows[0].name}
    problems: list[Problem] = []
    for flow in flows:  # The list grows as subflows are found.
        for name in sorted(flow.subflows() - seen):
            seen.add(name)
            try:
                flows.extend(_read_beside(path, name))
            except Refused as refused:
                problems.extend(refused.problems)
    if problems:
        raise Refused(*problems)
    return flows


def _read_beside(path: Path, name: str) -> list[Flow]:
    files = [path.with_name(name + suffix) for suffix in (".yaml", ".yml", ".json")]
    flows = [read_flow_file(file) for file in [file for file in files if file.is_file()][:1]]
    if flows and flows[0].name != name:
        message = f"the file is where `flow: {name}` is looked for, but holds `{flows[0].name}`"
        raise Refused(Problem("invalid_flow", message, "Make the names agree.", flows[0].file))
    return flows


def _read_bytes(path: Path) -> bytes:
    """Reads no more than it takes to tell that a file is too large."""
    with path.open("rb") as file:
        return file.read(MAX_FLOW_BYTES + 1)
