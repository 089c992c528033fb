"""Turns a flow file into a Flow, or refuses it with all of its problems."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from surefoot_server import data as user_data
from surefoot_server.data import Json
from surefoot_server.flows import schema
from surefoot_server.flows.checks.retry_safety import check_repeats
from surefoot_server.flows.compile.sharing import read_concurrency, read_labels
from surefoot_server.flows.compile.steps import StepCompiler
from surefoot_server.flows.compile.triggers import read_triggers
from surefoot_server.flows.durations import parse_duration
from surefoot_server.flows.inputs import has_type, mistyped
from surefoot_server.flows.model import CircuitBreaker, Flow, Handler, Input
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Fields, Node, Report, plain
from surefoot_server.flows.parsing.references import References
from surefoot_server.flows.source.documents import read_document
from surefoot_server.flows.source.errors import Location, too_deep
from surefoot_server.problems import Problem, Refused


def read_flow(
    content: bytes | str, file: str | None = None, read_file: Callable[[str], bytes] | None = None
) -> Flow:
    """`read_file` gives a script file by the path that the flow writes, or raises OSError."""
    document = read_document(content, file)
    return flow_from_data(document.data, file, read_file, document.line)


def load_flow(document: Json) -> Flow:
    """The model of a stored `Flow.document`. Only publishing checks, so no rule is applied."""
    return _flow(Node(document, Report(None, lambda _: None, checking=False)), None)


def flow_from_data(
    data: Json,
    file: str | None = None,
    read_file: Callable[[str], bytes] | None = None,
    line: Callable[[Location], int | None] | None = None,
) -> Flow:
    """`line` gives the line of a location within `data`."""
    flow, problems = _compile(data, Report(file, line or (lambda _: None)), read_file)
    if problems:
        raise Refused(*problems)
    return flow


def examine_flow(
    content: str, read_file: Callable[[str], bytes]
) -> tuple[Flow | None, Sequence[Problem]]:
    """The problems, and as much of the flow as could be read. With problems, it must not run."""
    try:
        document = read_document(content)
        return _compile(document.data, Report(None, document.line), read_file)
    except Refused as refused:
        return None, refused.problems


def _compile(
    data: Json, report: Report, read_file: Callable[[str], bytes] | None
) -> tuple[Flow, list[Problem]]:
    try:
        # A copy in which aliases share nothing, since script files are written into it.
        flow = _flow(Node(user_data.load(user_data.dump(data)), report), read_file)
    except RecursionError:
        fault = too_deep()
        raise Refused(Problem("invalid_flow", fault.message, fault.hint, report.file)) from None
    problems = [*report.problems, *check_repeats(flow, None)]
    return flow, sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0)


def _flow(node: Node, read_file: Callable[[str], bytes] | None) -> Flow:
    fields = node.fields(schema.Flow)
    variables = _fixed(fields["vars"]) if "vars" in fields else {}
    inputs = _inputs(fields["inputs"]) if "inputs" in fields else None
    references = References(inputs)
    namespace, compiler = Namespace(references), StepCompiler(read_file)
    namespace.set_variables(variables)
    at_start = replace(namespace, names=frozenset({"inputs", "vars"}))
    labels = read_labels(fields.get("labels"), at_start)
    concurrency = read_concurrency(fields.get("concurrency"), at_start, of_flow=True)
    at_need = Namespace(references).with_names("need")
    at_need.set_variables(variables)
    steps = compiler.steps(fields.get("steps"), namespace)
    at_end = namespace.fork().with_nullable("error")
    finally_steps = compiler.section("finally", fields.get("finally"), at_end)
    handler = _handler(fields["on_error"], namespace, compiler) if "on_error" in fields else None
    notices = compiler.section("on_needs_person", fields.get("on_needs_person"), at_need)
    output = namespace.value(fields["output"]) if "output" in fields else None
    schedules, webhooks = read_triggers(fields.get("triggers"), inputs, variables, references)
    references.finish()
    flow = Flow(
        name=plain(fields, "name").get("name", ""),
        steps=steps,
        document=node.data,
        file=node.report.file,
        inputs=inputs,
        vars=variables,
        output=output,
        handler=handler,
        finally_steps=finally_steps,
        on_needs_person=notices,
        undos=compiler.undos,
        schedules=schedules,
        webhooks=webhooks,
        circuit_breaker=_circuit_breaker(fields.get("circuit_breaker")),
        labels=labels,
        concurrency=concurrency,
        reads_last_success=references.reads_last_success,
        description=_description(fields),
        secret_names=references.secret_names(),
        warnings=tuple(sorted(node.report.warnings, key=lambda warning: warning.line or 0)),
        **plain(fields, "log_level"),
    )
    if "timeout" in fields:
        return replace(flow, timeout=parse_duration(fields["timeout"].data))
    return flow


def _handler(node: Node, namespace: Namespace, compiler: StepCompiler) -> Handler:
    namespace = namespace.with_names("error")
    if not isinstance(node.data, dict):
        return Handler(compiler.section("on_error", node, namespace))
    fields = node.fields(schema.Handler)
    steps = compiler.section("on_error", fields.get("steps"), namespace)
    return Handler(steps, namespace.optional_condition(fields.get("retry_if")))


def _inputs(node: Node) -> dict[str, Input]:
    inputs = {}
    hint = "Such as `days: {type: integer, default: 30}`."
    for name, written in node.members("an object with a key for each input", hint).items():
        fields = {} if written.data is None else written.fields(schema.Input)
        type_name, default = plain(fields, "type").get("type"), fields.get("default")
        value = _fixed(default) if default else None
        if default and type_name and value is not None and not has_type(value, type_name):
            problem = mistyped(f"the default of {written.label}", type_name, value)
            default.refuse(problem.message, problem.hint or hint)
        inputs[name] = Input(type_name, default is None, value, _description(fields))
    return inputs


def _circuit_breaker(node: Node | None) -> CircuitBreaker | None:
    match plain(node.fields(schema.CircuitBreaker), "failures", "cooldown") if node else None:
        case {"failures": failures, "cooldown": cooldown}:
            return CircuitBreaker(failures, parse_duration(cooldown))
    return None


def _description(fields: Fields) -> str:
    return user_data.printable(plain(fields, "description").get("description") or "")


def _fixed(node: Node) -> Json:
    """Data that a run is given as it stands."""
    try:
        user_data.check(node.data)
    except user_data.TooLarge as error:
        node.refuse(f"{node.label}: {error}", "Flatten it.")
    return node.data
