"""Reading a test file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from surefoot_server.data import Json
from surefoot_server.engine.ports import Outcome
from surefoot_server.expressions import (
    JS_GLOBALS,
    Expression,
    ExpressionSyntaxError,
    parse_condition,
    parse_value,
)
from surefoot_server.flows import MAX_FLOW_BYTES, flow_from_data, read_document, read_with_subflows
from surefoot_server.flows.durations import parse_duration
from surefoot_server.flows.model import Flow
from surefoot_server.flows.parsing.nodes import Fields, Node, Report, plain
from surefoot_server.problems import Problem, Refused
from surefoot_server.testing import schema
from surefoot_server.testing.mocks import Answer, RunScript

_CODE = "invalid_test"
_ACTS = ("approve", "reject", "reconcile", "send", "cancel", "resume")
_OF_RESUME = ("flow", "from", "outputs", "forget")


_CONDITIONS_SEE = ("status", "output", "error", "calls", "effects")


@dataclass(frozen=True, slots=True)
class Explore:
    faults: int = 1
    only: Sequence[str] = ("fail", "lost", "timeout", "cancel")
    always: Sequence[Expression] = ()


@dataclass(frozen=True, slots=True)
class Act:
    """One of a case's `events`."""

    written: dict[str, Json]
    # Of a resume on another version: gives that flow, and then its subflows.
    read_flows: Callable[[], list[Flow]] | None = None

    @property
    def at(self) -> float:
        return parse_duration(self.written["at"])


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    file: str
    line: int | None
    # Gives the flow and then its subflows. A case may expect this to be refused.
    read_flows: Callable[[], list[Flow]]
    inputs: Json
    vars: dict[str, Json]
    secrets: Mapping[str, str]
    mocks: Mapping[str, Sequence[Answer]]
    events: list[Act]
    # As the file has it.
    expect: dict[str, Json]
    explore: Explore | None
    # The whole case, as the file has it.
    written: dict[str, Json]
    # For mocks that are `real`. The server cannot run a script by itself.
    run_script: RunScript | None = None

    def later_flows(self) -> list[list[Flow]]:
        """Each version that an event resumes the run on, with its subflows."""
        return [event.read_flows() for event in self.events if event.read_flows]


def read_cases(path: Path) -> list[Case]:
    try:
        with path.open("rb") as file:
            document = read_document(file.read(MAX_FLOW_BYTES + 1), str(path), _CODE)
    except OSError as error:
        message = f"the file cannot be read: {error.strerror}"
        raise Refused(Problem(_CODE, message, "Check the path.", str(path))) from None
    report = Report(str(path), document.line)
    top = Node(document.data, report, code=_CODE)
    if not (isinstance(top.data, dict) and "cases" in top.data):
        top.refuse("this is no test file, since it has no `cases`", "See docs/testing.md.")
        raise Refused(*report.problems)

    shared, read_file = top.fields(schema.File), cache(read_with_subflows)
    parts = shared["cases"].items("a list", "") if "cases" in shared else []
    cases = [_case(node, number, shared, path, read_file) for number, node in enumerate(parts, 1)]
    if not (cases or report.problems):
        top.refuse("the file has no cases", "Add one under `cases`.")
    if report.problems:
        raise Refused(*dict.fromkeys(report.problems))
    return cases


def _case(
    node: Node, number: int, shared: Fields, path: Path, read_file: Callable[[Path], list[Flow]]
) -> Case:
    own = node.fields(schema.Case)
    fields, given = shared | own, plain(own, "name", "inputs", "vars")
    if "flow" not in fields and isinstance(node.data, dict):
        node.refuse("the case has no flow", "Give `flow` in the case, or at the top of the file.")
    sources, events = _sources(fields), []
    secrets: dict[str, str] = {}
    mocks = {}
    for level in (shared, own):
        secrets |= plain(level, "secrets").get("secrets", {})
        for key, mock in level["mocks"].members("", "").items() if "mocks" in level else ():
            mocks[key] = _answers(mock)
    for event in own["events"].items("", "") if "events" in own else ():
        parts = _event_fields(event)
        later = _sources({**fields, **parts}) if "flow" in parts else None
        events.append(Act(event.data, partial(_flows, later, path, read_file) if later else None))
    expect = own.get("expect")
    return Case(
        name=given.get("name", f"case {number}"),
        file=str(path),
        line=node.line,
        read_flows=partial(_flows, sources, path, read_file),
        inputs=given.get("inputs"),
        vars=given.get("vars", {}),
        secrets=secrets,
        mocks=mocks,
        events=events,
        expect=expect.data if expect and expect.data and expect.fields(schema.Expect) else {},
        explore=_explore(own["explore"]) if "explore" in own else None,
        written=node.data,
    )


def _sources(fields: Mapping[str, Node]) -> list[Node]:
    sources = [fields["flow"]] if "flow" in fields else []
    return sources + (fields["subflows"].items("a list", "") if "subflows" in fields else [])


def _explore(node: Node) -> Explore:
    fields, always = node.fields(schema.Explore) if node.data not in (None, True) else {}, []
    for condition in fields["always"].items("", "") if "always" in fields else ():
        if not isinstance(condition.data, str):
            hint = "Such as `effects.charge <= 1`. Put it in quotes if it holds `: `."
            condition.expected("a JavaScript condition", hint)
            continue
        try:
            always.append(parse_condition(condition.data))
        except ExpressionSyntaxError as error:
            condition.refuse(str(error), "Mend the expression.")
            continue
        for name in sorted(always[-1].names - {*_CONDITIONS_SEE, *JS_GLOBALS}):
            condition.refuse(
                f"a condition cannot read `{name}`", f"It sees {', '.join(_CONDITIONS_SEE)}."
            )
    return Explore(always=always, **plain(fields, "faults", "only"))


def _flows(sources: list[Node], path: Path, read_file: Callable[[Path], list[Flow]]) -> list[Flow]:
    """A subflow that the case gives wins over one that is found beside a flow's file."""
    read = [
        read_file(path.parent / source.data)
        if isinstance(source.data, str)
        else [_inline(source, path)]
        for source in sources
    ]
    flows = {found[0].name: found[0] for found in read}
    for found in read:
        flows |= {flow.name: flow for flow in found if flow.name not in flows}
    return list(flows.values())


def _inline(source: Node, path: Path) -> Flow:
    return flow_from_data(
        source.data,
        str(path),
        lambda script: (path.parent / script).read_bytes(),
        lambda location: source.report.line((*source.location, *location)),
    )


def _answers(mock: Node) -> list[Answer]:
    if mock.data == []:
        mock.refuse(f"{mock.label} has no answers", "Give at least one.")
    return list(map(_answer, mock.items("", "") if isinstance(mock.data, list) else [mock]))


def read_answer(written: dict[str, Json]) -> Answer:
    """For one that is known to be valid."""
    return _answer(Node(written, Report(None, lambda _: None), code=_CODE))


def _answer(node: Node) -> Answer:
    took_effect = node.has("took_effect") and node.data["took_effect"] is True
    return replace(_plain_answer(node), took_effect=took_effect, written=node.data)


def _plain_answer(node: Node) -> Answer:
    fields = node.fields(schema.Answer)
    node.one_of("output", "error", "lost", "real", needed=False)
    takes = parse_duration(fields["takes"].data) if "takes" in fields else 0
    if "real" in fields:
        return Answer(Outcome("success"), takes=takes, real=True)
    if "lost" in fields:
        message = "the executor was lost with the attempt in flight"
        return Answer(Outcome("lost", code="executor_lost", message=message), takes=takes)
    if "error" in fields:
        error = {key: each.data for key, each in fields["error"].fields(schema.Error).items()}
        if "retry_after" in error:
            error["retry_after"] = parse_duration(error["retry_after"])
        defaults: Json = {"code": "mock_failed", "message": "mock failure", "effect": "possible"}
        return Answer(Outcome("failure", **defaults | error), takes=takes)
    try:
        output = parse_value(plain(fields, "output").get("output"))
    except ExpressionSyntaxError as error:
        fields["output"].refuse(str(error), "Mend the expression.")
        output = None
    return Answer(Outcome("success"), output, takes)


def _event_fields(node: Node) -> Fields:
    fields = node.fields(schema.Event)
    node.one_of(*_ACTS)
    if node.has("reconcile") and not node.has("as"):
        node.refuse("`reconcile` needs `as`", "Add `as: succeeded`, `as: failed` or `as: retry`.")
    for key in _OF_RESUME:
        if node.has(key) and not node.has("resume"):
            node.refuse(f"`{key}` goes only with `resume`", "Add `resume: true`.")
    if node.has("subflows") and not node.has("flow"):
        node.refuse(
            "`subflows` needs `flow`", "Add the flow to go on with, even if it is the same."
        )
    return fields
