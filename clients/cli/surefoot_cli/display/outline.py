"""What `validate` says of a valid flow."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from surefoot import words
from surefoot_server.flows import Outline, flow_settings, outline
from surefoot_server.flows.model import Flow


def describe(flow: Flow) -> dict[str, object]:
    return {
        "name": flow.name,
        "file": flow.file,
        "settings": [asdict(setting) for setting in flow_settings(flow, time.time())],
        "steps": [asdict(step) for step in outline(flow.steps)],
        "handler": [asdict(step) for step in outline(flow.handler_steps)],
        "finally": [asdict(step) for step in outline(flow.finally_steps)],
        "on_needs_person": [asdict(step) for step in outline(flow.on_needs_person)],
    }


def explain(flow: Flow) -> Iterator[str]:
    size = words.count(sum(1 for _ in flow.all_steps()), "step")
    yield f"{flow.file}: {flow.name} is valid, with {size}"
    yield from (f"  - {setting.summary}" for setting in flow_settings(flow, time.time()))
    yield from _explain_steps(outline(flow.steps), "  ")
    for title, steps in (
        ("If the run is about to fail", flow.handler_steps),
        ("Last, however the run ends", flow.finally_steps),
        ("Each time that the run comes to need a person", flow.on_needs_person),
    ):
        if steps:
            yield f"  {title}:"
            yield from _explain_steps(outline(steps), "    ")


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
