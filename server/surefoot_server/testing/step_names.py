"""Checking that the steps which a case names exist, since `not_run` is true of any misspelling."""

import re
from collections.abc import Iterator, Mapping, Sequence

from surefoot_server.flows.messages import suggestion
from surefoot_server.flows.model import Action, Flow, Loop, Step, Steps, Subflow
from surefoot_server.testing.cases import Case

_INDEX = re.compile(r"\[(?:0|[1-9][0-9]*)\]")
_WITHOUT_ATTEMPTS = ("if", "parallel", "loop", "approval", "wait_for", "fail")


def check(case: Case, flows: Sequence[Flow]) -> list[str]:
    """A name may be of any version that the run is on at some time."""
    first, *later = (_mistakes(case, version) for version in (flows, *case.later_flows()))
    return [text for name, text in first.items() if all(name in others for others in later)]


def _mistakes(case: Case, flows: Sequence[Flow]) -> dict[tuple[str, str], str]:
    by_name = {flow.name: flow for flow in flows}
    everywhere = [step for flow in flows for step in flow.all_steps()]
    mistakes = {}
    reads = sorted(
        (path for it in (case.explore.always if case.explore else ()) for path in it.reads), key=str
    )
    for section, names in (
        ("mocks", case.mocks),
        ("calls", case.expect.get("calls", ())),
        ("steps", case.expect.get("steps", ())),
        (
            "always",
            [str(path[1]) for path in reads if path[0] in ("calls", "effects") and path[1:]],
        ),
        ("order", dict.fromkeys(case.expect.get("order", ()))),
        ("sent", case.expect.get("sent", ())),
    ):
        for name in names:
            takes_ids = section in ("mocks", "calls", "always")
            by_id = [step for step in everywhere if step.id == name and takes_ids]
            try:
                _check_kind(section, by_id or [_step_at(name, flows[0], by_name)])
            except ValueError as error:
                mistakes[section, name] = f"{section} names `{name}`, but {error}"
    return mistakes


def _check_kind(section: str, steps: list[Step]) -> None:
    if section == "mocks" and not any(isinstance(step.body, Action) for step in steps):
        raise ValueError(f"only actions are mocked, and that is a `{steps[0].kind}` step")
    if section == "always" and not any(isinstance(step.body, Action) for step in steps):
        raise ValueError(f"only actions are counted, and that is a `{steps[0].kind}` step")
    if section in ("order", "sent") and not isinstance(steps[0].body, Action):
        raise ValueError(f"only actions are sent, and that is a `{steps[0].kind}` step")
    if section == "calls" and all(step.kind in _WITHOUT_ATTEMPTS for step in steps):
        raise ValueError(f"a `{steps[0].kind}` step makes no attempts")


def _step_at(path: str, flow: Flow, flows: Mapping[str, Flow]) -> Step:
    part, _, rest = path.partition("/")
    step_id, indexes = _INDEX.subn("", part)
    steps = flow.top_steps
    known = {step.id: (step, loops) for step, loops in _with_loop_depth(steps, 0)}
    if step_id not in known:
        hint = suggestion(step_id, known)
        raise ValueError(f"flow `{flow.name}` has no such step" + (f". {hint}" if hint else ""))
    step, loops = known[step_id]
    if indexes != loops:
        raise ValueError(f"the path of that step is like `{step_id}{'[0]' * loops}`")
    if not rest:
        return step
    if not (isinstance(step.body, Subflow) and step.body.name in flows):
        raise ValueError(f"`{step_id}` calls no subflow")
    return _step_at(rest, flows[step.body.name], flows)


def _with_loop_depth(steps: Steps, loops: int) -> Iterator[tuple[Step, int]]:
    for step in steps:
        yield step, loops
        for _, _, inner in step.blocks():
            yield from _with_loop_depth(inner, loops + isinstance(step.body, Loop))
