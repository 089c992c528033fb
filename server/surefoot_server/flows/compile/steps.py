"""Builds steps in the order in which they run, so that each is read with what it can see."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace

from surefoot_server.data import printable
from surefoot_server.expressions import Constant, is_identifier
from surefoot_server.flows import actions, schema
from surefoot_server.flows.actions.script import Scripts
from surefoot_server.flows.compile import settings
from surefoot_server.flows.compile.control_flow import read_control
from surefoot_server.flows.compile.settings import SETTING_CODE
from surefoot_server.flows.durations import parse_duration
from surefoot_server.flows.kinds import ACTIONS, DECLARATIONS, KINDS, RUN_SETTINGS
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
)
from surefoot_server.flows.parsing.namespace import Sight
from surefoot_server.flows.parsing.nodes import Fields, Part, plain
from surefoot_server.problems import Refused

_CODES = dict.fromkeys((*RUN_SETTINGS, *DECLARATIONS), SETTING_CODE)
# Stands in for the body of a step that is refused.
_NOTHING = Transform(Constant(None))


class StepReader:
    """Reads all the steps of one flow."""

    def __init__(self, read_file: Callable[[str], bytes] | None) -> None:
        self.in_handler = False
        self._scripts = Scripts(read_file)
        self._lines: dict[str, int | None] = {}
        self._count = 0
        self._level = 0

    def steps(self, part: Part | None, sight: Sight, may_be_empty: bool = False) -> Steps:
        if part is None:
            return ()
        if part.data == [] and not may_be_empty:
            part.refuse(f"{part.label} has no steps", "Add at least one.", "invalid_flow")
        items = part.coded("invalid_flow").items("a list of steps", "Start each step with `- id:`.")
        self._level += 1
        steps = tuple([self._step(item, sight) for item in items])
        self._level -= 1
        return steps

    def _step(self, part: Part, sight: Sight, asks: bool = False) -> Step:
        self._hold_to_limits(part)
        if not isinstance(part.data, dict):
            part.expected("a step", "A step is an object with an `id` and a kind, such as `http`.")
            return Step("", "", "transform", _NOTHING)
        written_id = part.data.get("id")
        part = replace(
            part, step=shortened(written_id, 200) if isinstance(written_id, str) else None
        )
        fields = part.fields(schema.Step, _CODES)
        id = self._id(fields.get("id"), sight)
        kind = _kind(part, asks)
        if kind:
            settings.drop_misplaced(fields, kind, asks, self.in_handler)

        inputs = settings.read_values(fields.get("with"), sight.seeing("step"))
        own = sight.seeing("step", *inputs)
        skip_if = own.optional_condition(fields.get("skip_if"))
        timeout = own.duration(fields.get("timeout"))
        total_timeout = own.duration(fields.get("total_timeout"))
        body = self._body(kind, fields[kind], id, own, sight) if kind in fields else _NOTHING
        if kind == "sql" and isinstance(body, Action):
            # Whether any other `:word` is a parameter depends on the dialect: the executor says.
            body = replace(body, required_inputs=body.required_inputs.intersection(inputs))

        failed, succeeded = own.seeing("error"), own.seeing("result")
        declarations, ask = self._declarations(fields, failed)
        retry = settings.read_retry(fields.get("retry"), failed)
        goes_on = settings.read_continue_on_error(fields.get("continue_on_error"), failed)
        sets = settings.read_values(fields.get("set"), succeeded)
        sight.set_variables(sets)
        stop_if = settings.read_stop_if(fields.get("stop_if"), succeeded)
        wait_after = settings.read_wait(fields.get("wait_after"), succeeded)
        sight.nodes[id] = None
        on_error = self._on_error(fields.get("on_error"), sight.seeing("error"))

        return Step(
            id=id,
            name=printable(fields["name"].data) if "name" in fields else id,
            kind=kind,
            body=body,
            line=part.line,
            fingerprint=hashlib.sha256(json.dumps(sorted(part.data.items())).encode()).hexdigest(),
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
        )

    def _hold_to_limits(self, part: Part) -> None:
        self._count += 1
        if self._count > MAX_STEPS:
            excess = f"{MAX_STEPS:,} steps"
        elif self._level > MAX_LEVELS:
            excess = f"{MAX_LEVELS} levels of steps"
        else:
            return
        part.refuse(f"the flow has more than the limit of {excess}", "Move some to a subflow.")
        raise Refused(*part.report.problems)

    def _id(self, part: Part | None, sight: Sight) -> str:
        if part is None:
            return ""
        id: str = part.data
        if not is_identifier(id):
            part.refuse(
                f"the id {shown(id)} is not a JavaScript identifier",
                "Use letters, digits and `_`, with no digit first, and no keyword such as `new`.",
            )
        elif id in self._lines:
            where = f"the step on line {line}" if (line := self._lines[id]) else "another step"
            part.refuse(f"the id {shown(id)} is taken by {where}", "Give each step its own id.")
        self._lines.setdefault(id, part.line)
        sight.references.steps.setdefault(id, sight.loops[-1] if sight.loops else None)
        return id

    def _body(self, kind: str, part: Part, id: str, own: Sight, around: Sight) -> Body:
        if kind == "script":
            return self._scripts.action(part)
        if kind in ACTIONS:
            return actions.READERS[kind](part, own)
        if kind == "transform":
            return Transform(own.value(part))
        if kind == "flow":
            if part.data.endswith((".yaml", ".yml", ".json")):
                part.warn(
                    "`flow` takes a flow's name, and this looks like a file", "Drop the ending."
                )
            return Subflow(part.data)
        return read_control(kind, part, id, around.seeing("step"), self.steps)

    def _declarations(self, fields: Fields, sight: Sight) -> tuple[Declarations, Ask | None]:
        written = plain(fields, "idempotent", "safe_to_retry", "risk")
        recovery, ask = fields.get("recovery"), None
        if recovery and isinstance(recovery.data, dict):
            written["recovery"], asking = "ask", recovery.fields(schema.Ask)
            step = None
            if "ask" in asking:
                step = self._step(asking["ask"].coded("invalid_flow"), sight, asks=True)
            took_effect = sight.seeing("result").condition(asking.get("took_effect"))
            ask = Ask(step, took_effect) if step else None
        elif recovery and settings.read_choice(
            recovery, ("suspend", "fail", "rerun"), "`{ask, took_effect}`"
        ):
            written["recovery"] = recovery.data
        return Declarations(**written), ask

    def _on_error(self, part: Part | None, sight: Sight) -> OnError:
        if part is None:
            return "propagate"
        if isinstance(part.data, list):
            return ErrorPath(self.steps(part, sight))
        if isinstance(part.data, dict):
            fields = part.fields(schema.ErrorPath)
            return ErrorPath(self.steps(fields.get("steps"), sight), rejoins="then" in fields)
        if part.data in ("continue", "ignore", "skip"):
            part.refuse(
                f"`on_error` cannot be {shown(part.data)}", "Use `continue_on_error: true`."
            )
            return "propagate"
        choices = ("propagate", "stop", "other_branches")
        return part.data if settings.read_choice(part, choices, "a list of steps") else "propagate"


def _kind(part: Part, asks: bool) -> str:
    """The step's kind, or nothing if it has none."""
    kinds = [key for key in part.data if key in KINDS]
    if not kinds:
        part.refuse("the step has no kind", f"Add one of {listed(KINDS)}.")
        return ""
    if len(kinds) > 1:
        hint = "To run a step only sometimes, use `skip_if`." if "if" in kinds else "Split it up."
        part[kinds[1]].refuse(f"a step has one kind, and this has {listed(kinds, 'and')}", hint)
        kinds.sort(key=lambda kind: kind == "if")
    if asks and kinds[0] not in ACTIONS:
        hint = f"Use {listed(kind for kind in ACTIONS if kind != 'email')}."
        part.refuse(f"an `ask` step must be an action, not `{kinds[0]}`", hint, SETTING_CODE)
    return str(kinds[0])
