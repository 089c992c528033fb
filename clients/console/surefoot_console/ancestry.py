"""A step with all that encloses it, across subflows, each as it is written in its flow file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from surefoot.records import Flow, Outline, Run, Step
from surefoot_console.api import Api
from surefoot_console.nodes import sections

# The settings and kinds that hold steps.
_HOLDERS = (
    *("steps", "scope", "loop", "if", "parallel"),
    *("on_error", "recovery", "undo", "finally", "on_needs_person"),
)


@dataclass(frozen=True)
class Level:
    flow: Flow
    outline: Outline
    # Its part of the flow file.
    written: dict[str, Any]
    # The role of the block or the section that holds it.
    role: str
    is_last: bool
    record: Step | None


async def of_step(api: Api, root: Run, path: str) -> list[Level]:
    """Outermost first, with the last record of each. `path` is as the top-level run shows it.

    It is empty for a step that is nested too deeply for the outline to hold.
    """
    levels: list[Level] = []
    flow, prefix = await api.outline(root), ""
    for segment in path.split("/"):
        if levels:
            flow = await api.subflow_outline(root, levels[-1].outline.summary)
        id, *indexes = segment.replace("[", " [").split()
        chain = [one for role, steps in sections(flow).items() for one in _find(steps, role, id)]
        if not chain:
            return []
        paths, depth = [], 0
        for place, (outline, role, _) in enumerate(chain):
            depth += place > 0 and role == "body" and chain[place - 1][0].kind == "loop"
            paths.append(prefix + outline.id + "".join(indexes[:depth]))
        found, written = await api.steps_at(root.id, paths), flow.definition
        for (outline, role, is_last), at in zip(chain, paths, strict=True):
            written = next((inner for inner in _steps_in(written) if inner["id"] == outline.id), {})
            record = found[at][-1] if at in found else None
            levels.append(Level(flow, outline, written, role, is_last, record))
        prefix += f"{segment}/"
    return levels


def _find(steps: Sequence[Outline], role: str, id: str) -> list[tuple[Outline, str, bool]]:
    for step in steps:
        here = (step, role, step is steps[-1])
        if step.id == id:
            return [here]
        for block in step.blocks:
            if inner := _find(block.steps, block.role, id):
                return [here, *inner]
    return []


def _steps_in(written: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Those directly inside a step or a flow."""
    for key in _HOLDERS:
        value = written.get(key)
        for block in value.items() if isinstance(value, dict) else [("steps", value)]:
            match block:
                case "ask", dict(step):
                    yield step
                case name, list(steps) if key == "parallel" or name in ("steps", "then", "else"):
                    yield from steps
