"""Compiles steps in the order in which they run, so that each sees the names defined before it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace

from surefoot_server.data import printable
from surefoot_server.expressions import Constant, is_identifier
from surefoot_server.flows import actions, schema
from surefoot_server.flows.actions.script import Scripts
from surefoot_server.flows.compile import settings, sharing
from surefoot_server.flows.compile.control_flow import read_control
from surefoot_server.flows.compile.settings import SETTING_CODE
from surefoot_server.flows.durations import parse_duration
from surefoot_server.flows.kinds import ACTIONS, DECLARATIONS, FOR_ACTIONS_ONLY, KINDS, RUN_SETTINGS
from surefoot_server.flows.limits import MAX_LEVELS, MAX_STEPS
from surefoot_server.flows.messages import listed, shortened, shown
from surefoot_server.flows.model import (
    Action,
    Ask,
    Body,
    Declarations,
    ErrorPath,
    OnError,
    Step,
    Steps,
    Subflow,
    Transform,
    Undo,
)
from surefoot_server.flows.parsing.namespace import Namespace
from surefoot_server.flows.parsing.nodes import Fields, Node, plain
from surefoot_server.problems import Refused

_CODES = dict.fromkeys((*RUN_SETTINGS, *DECLARATIONS, *FOR_ACTIONS_ONLY), SETTING_CODE)
# A placeholder for the body of a step that is refused.
_NOTHING = Transform(Constant(None))


class StepCompiler:
    """Compiles all the steps of one flow."""

    def __init__(self, read_file: Callable[[str], bytes] | None) -> None:
        self.undos: dict[str, Undo] = {}
        # The key of the list being compiled, if that is a flow's other than `steps`, or an `undo`.
        self._section = ""
        self._scripts = Scripts(read_file)
        self._lines: dict[str, int | None] = {}
        self._count = 0
        self._level = 0

    def steps(self, node: Node | None, namespace: Namespace, may_be_empty: bool = False) -> Steps:
        if node is None:
            return ()
        if node.data == [] and not may_be_empty:
            node.refuse(f"{node.label} has no steps", "Add at least one.", "invalid_flow")
        items = node.coded("invalid_flow").items("a list of steps", "Start each step with `- id:`.")
        self._level += 1
        steps = tuple([self._step(item, namespace) for item in items])
        self._level -= 1
        return steps

    def section(self, name: str, node: Node | None, namespace: Namespace) -> Steps:
        outer, self._section = self._section, name
        steps = self.steps(node, namespace)
        self._section = outer
        return steps

    def _step(self, node: Node, namespace: Namespace, asks: bool = False) -> Step:
        if node.report.checking:
            self._check_limits(node)
        if not isinstance(node.data, dict):
            node.expected("a step", "A step is an object with an `id` and a kind, such as `http`.")
            return Step("", "", "transform", _NOTHING)
        written_id = node.data.get("id")
        node = replace(
            node, step=shortened(written_id, 200) if isinstance(written_id, str) else None
        )
        fields = node.fields(schema.Step, _CODES)
        id = self._id(fields.get("id"), namespace)
        kind = _kind(node, asks)
        if kind and node.report.checking:
            settings.drop_misplaced(fields, kind, asks, self._section)
        if kind == "approval" and self._section == "on_needs_person":
            hint = "These steps only tell someone. Put the approval among the flow's `steps`."
            node.refuse("`on_needs_person` cannot itself wait for a person", hint)

        inputs = settings.read_values(fields.get("with"), namespace.with_names("step"))
        own = namespace.with_names("step").with_step_inputs(inputs)
        skip_if = own.optional_condition(fields.get("skip_if"))
        timeout = own.duration(fields.get("timeout"))
        total_timeout = own.duration(fields.get("total_timeout"))
        concurrency = sharing.read_concurrency(fields.get("concurrency"), own)
        rate_limit = sharing.read_rate_limit(fields.get("rate_limit"), own)
        body = self._body(kind, fields[kind], id, own, namespace) if kind in fields else _NOTHING
        if isinstance(body, Action) and (absent := sorted(body.required_inputs - inputs.keys())):
            message = f"`with` gives no value for {listed(absent, 'and')}"
            fields[kind].warn(message, "Add each there, or the step fails when it runs.")
        if kind == "sql" and isinstance(body, Action):
            # Whether any other `:word` is a parameter depends on the dialect: the executor says.
            body = replace(body, required_inputs=body.required_inputs.intersection(inputs))

        failed, succeeded = own.with_names("error"), own.with_names("result")
        declarations, ask = self._declarations(fields, failed)
        retry = settings.read_retry(fields.get("retry"), failed)
        goes_on = settings.read_continue_on_error(fields.get("continue_on_error"), failed)
        undo = self._undo(fields["undo"], id, succeeded) if "undo" in fields else None
        sets = settings.read_values(fields.get("set"), succeeded)
        namespace.set_variables(sets)
        stop_if = settings.read_stop_if(fields.get("stop_if"), succeeded)
        wait_after = settings.read_wait(fields.get("wait_after"), succeeded)
        namespace.nodes[id] = None
        on_error = self._on_error(fields.get("on_error"), namespace.with_names("error"))

        return Step(
            id=id,
            name=printable(fields["name"].data) if "name" in fields else id,
            kind=kind,
            body=body,
            line=node.line,
            pointer=node.pointer,
            fingerprint=hashlib.sha256(json.dumps(sorted(node.data.items())).encode()).hexdigest(),
            inputs=inputs,
            skip_if=skip_if,
            cache=parse_duration(fields["cache"].data) if "cache" in fields else None,
            timeout=timeout,
            retry=retry,
            total_timeout=total_timeout,
            continue_on_error=goes_on,
            on_error=on_error,
            sets=sets,
            stop_if=stop_if,
            wait_after=wait_after,
            declarations=declarations,
            ask=ask,
            concurrency=concurrency,
            rate_limit=rate_limit,
            undo=undo,
            sensitive=settings.read_sensitive(fields.get("sensitive"), kind),
            runs_on=fields["runs_on"].data if "runs_on" in fields else "",
        )

    def _check_limits(self, node: Node) -> None:
        self._count += 1
        if self._count > MAX_STEPS:
            excess = f"{MAX_STEPS:,} steps"
        elif self._level > MAX_LEVELS:
            excess = f"{MAX_LEVELS} levels of steps"
        else:
            return
        node.refuse(f"the flow has more than the limit of {excess}", "Move some to a subflow.")
        raise Refused(*node.report.problems)

    def _id(self, node: Node | None, namespace: Namespace) -> str:
        if node is None:
            return ""
        id: str = node.data
        if not is_identifier(id):
            node.refuse(
                f"the id {shown(id)} is not a JavaScript identifier",
                "Use letters, digits and `_`, with no digit first, and no keyword such as `new`.",
            )
        elif id in self._lines:
            where = f"the step on line {line}" if (line := self._lines[id]) else "another step"
            node.refuse(f"the id {shown(id)} is taken by {where}", "Give each step its own id.")
        self._lines.setdefault(id, node.line)
        namespace.references.steps.setdefault(id, namespace.loops[-1] if namespace.loops else None)
        return id

    def _body(self, kind: str, node: Node, id: str, own: Namespace, around: Namespace) -> Body:
        if kind == "script":
            return self._scripts.action(node)
        if kind in ACTIONS:
            return actions.READERS[kind](node, own)
        if kind == "wait_for":
            return sharing.read_wait_for(node, own, SETTING_CODE)
        if kind == "transform":
            return Transform(own.value(node))
        if kind == "flow":
            if node.data.endswith((".yaml", ".yml", ".json")):
                node.warn(
                    "`flow` takes a flow's name, and this looks like a file", "Drop the ending."
                )
            return Subflow(node.data)
        return read_control(kind, node, id, around.with_names("step"), self.steps)

    def _declarations(
        self, fields: Fields, namespace: Namespace
    ) -> tuple[Declarations, Ask | None]:
        written = plain(fields, "idempotent", "safe_to_retry", "risk")
        recovery, ask = fields.get("recovery"), None
        if recovery and isinstance(recovery.data, dict):
            written["recovery"], asking = "ask", recovery.fields(schema.Ask)
            step = None
            if "ask" in asking:
                step = self._step(asking["ask"].coded("invalid_flow"), namespace, asks=True)
            took_effect = namespace.with_names("result").condition(asking.get("took_effect"))
            ask = Ask(step, took_effect) if step else None
        elif recovery and settings.read_choice(
            recovery, ("suspend", "fail", "rerun"), "`{ask, took_effect}`"
        ):
            written["recovery"] = recovery.data
        return Declarations(**written), ask

    def _undo(self, node: Node, id: str, namespace: Namespace) -> Undo:
        reads: set[tuple[str, ...]] = set()
        steps = self.section("undo", node, replace(namespace.fork(), reads=reads))
        self.undos[id] = Undo(steps, frozenset(reads))
        return self.undos[id]

    def _on_error(self, node: Node | None, namespace: Namespace) -> OnError:
        if node is None:
            return "propagate"
        if isinstance(node.data, list):
            return ErrorPath(self.steps(node, namespace))
        if isinstance(node.data, dict):
            fields = node.fields(schema.ErrorPath)
            return ErrorPath(self.steps(fields.get("steps"), namespace), rejoins="then" in fields)
        if node.data in ("continue", "ignore", "skip"):
            node.refuse(
                f"`on_error` cannot be {shown(node.data)}", "Use `continue_on_error: true`."
            )
            return "propagate"
        choices = ("propagate", "stop", "other_branches")
        return node.data if settings.read_choice(node, choices, "a list of steps") else "propagate"


def _kind(node: Node, asks: bool) -> str:
    """The step's kind, or nothing if it has none."""
    kinds = [key for key in node.data if key in KINDS]
    if not kinds:
        node.refuse("the step has no kind", f"Add one of {listed(KINDS)}.")
        return ""
    if len(kinds) > 1:
        hint = "To run a step only sometimes, use `skip_if`." if "if" in kinds else "Split it up."
        node[kinds[1]].refuse(f"a step has one kind, and this has {listed(kinds, 'and')}", hint)
        kinds.sort(key=lambda kind: kind == "if")
    if asks and kinds[0] not in ACTIONS:
        hint = f"Use {listed(kind for kind in ACTIONS if kind != 'email')}."
        node.refuse(f"an `ask` step must be an action, not `{kinds[0]}`", hint, SETTING_CODE)
    return str(kinds[0])
