"""The commands that need no orchestrator."""

import json
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from surefoot import words
from surefoot_cli import flow_files
from surefoot_cli.display.text import line
from surefoot_server.flows import Outline, flow_schema, outline
from surefoot_server.flows.model import Flow
from surefoot_server.problems import Problem, Refused


def validate(args: Namespace) -> int:
    flows: list[Flow] = []
    problems: list[Problem] = []
    for path in args.files:
        try:
            flows.append(flow_files.read_with_neighbours(path)[0])
        except Refused as refused:
            problems += refused.problems
    if not args.json:
        for flow in flows:
            print("\n".join(map(line, _explain(flow))), flush=True)
    elif not problems:
        print(json.dumps({"problems": [], "flows": [_describe(flow) for flow in flows]}))
    if problems:
        raise Refused(*dict.fromkeys(problems))
    return 0


def schema(args: Namespace) -> int:
    print(json.dumps(flow_schema(), indent=2))
    return 0


def _describe(flow: Flow) -> dict[str, object]:
    return {
        "name": flow.name,
        "file": flow.file,
        "steps": [asdict(step) for step in outline(flow.steps)],
        "handler": [asdict(step) for step in outline(flow.handler_steps)],
    }


def _explain(flow: Flow) -> Iterator[str]:
    size = words.count(sum(1 for _ in flow.all_steps()), "step")
    yield f"{flow.file}: {flow.name} is valid, with {size}"
    yield from _explain_steps(outline(flow.steps), "  ")
    if flow.handler:
        yield "  If the run is about to fail:"
        yield from _explain_steps(outline(flow.handler.steps), "    ")


def _explain_steps(steps: Iterable[Outline], indent: str) -> Iterator[str]:
    for step in steps:
        yield f"{indent}{step.id} ({step.kind})" + (f": {step.summary}" if step.summary else "")
        for setting in step.settings:
            yield f"{indent}  - {setting.summary}"
        for block in step.blocks:
            if block.role != "body" and block.steps:
                yield f"{indent}  {block.role} {block.name or ''}".rstrip() + ":"
            deeper = "  " if block.role == "body" else "    "
            yield from _explain_steps(block.steps, indent + deeper)
