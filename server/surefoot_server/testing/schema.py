"""The shape of a test file."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field, PlainValidator

from surefoot_server.data import Json
from surefoot_server.engine.state import Effect, RunStatus, Verdict
from surefoot_server.flows.durations import parse_duration
from surefoot_server.flows.parsing.field_types import (
    Expects,
    Filled,
    Flag,
    Key,
    Object,
    Schema,
    Text,
    optional,
    required,
)


def _check_span(value: Json) -> Json:
    parse_duration(value)
    return value


Span: TypeAlias = Annotated[Any, PlainValidator(_check_span)]
List: TypeAlias = Annotated[list[Any], Expects("a list")]
Paths: TypeAlias = Annotated[list[str], Expects("a list of paths")]
Secrets: TypeAlias = Annotated[dict[str, str], Expects("an object whose values are text")]


class Setting(Schema):
    """What a file gives all of its cases, and a case may give itself."""

    flow: Any = optional("A path, or an inline flow.")
    subflows: List = optional("Paths or inline flows.")
    secrets: Secrets = optional("The secrets that the flow reads.")
    mocks: Object = optional("Answers, by step id or path.")


class File(Setting):
    cases: List = required("The cases to run.")


class Case(Setting):
    name: Filled = optional("What the case shows.")
    inputs: Any = optional("The run's inputs.")
    vars: Object = optional("The run's variables.")
    events: List = optional("What people do while the run goes on.")
    expect: Any = optional("What must be so at the end.")
    explore: Any = optional("Plays the case again for every way in which it can go wrong.")


class Explore(Schema):
    faults: Annotated[int, Field(ge=0, le=3), Expects("0, 1, 2 or 3")] = optional(
        "How many may meet in one play. Default 1."
    )
    only: Annotated[
        list[Literal["fail", "lost", "timeout", "cancel"]],
        Field(min_length=1),
        Expects("a list of fail, lost, timeout and cancel"),
    ] = optional("The kinds of fault to try. Default: all.")
    always: List = optional("Conditions that must hold at the end of each play.")


class Answer(Schema):
    output: Any = optional("The action succeeds with this. It may hold expressions.")
    error: Any = optional("The action fails.")
    lost: Literal[True] = optional("The executor is lost with the attempt in flight.")
    real: Literal[True] = optional("A script step runs its own code.")
    takes: Span = optional("How long the attempt takes. Default 0.")
    took_effect: Flag = optional("It takes effect even if it is lost, fails or is cut short.")


class Error(Schema):
    code: Filled = optional("Default: mock_failed.")
    message: Text = optional("Default: mock failure.")
    details: Object = optional("What `error.details` holds.")
    retryable: Flag = optional("Default: false.")
    effect: Effect = optional("Default: possible.")
    retry_after: Span = optional("How long the service asks its callers to wait.")


class Event(Schema):
    at: Span = required("The time since the run began.")
    approve: Filled = optional("The path of an approval step.")
    reject: Filled = optional("The path of an approval step.")
    by: Text = optional("Who answers.")
    comment: Text = optional("What they say.")
    reconcile: Filled = optional("The path of a step whose outcome is unknown.")
    verdict: Verdict = optional("What became of its attempt.", "as")
    output: Any = optional("With `as: succeeded`, the step's output.")
    send: Filled = optional("The name of an event to send.")
    key: Key = optional("The event's key.")
    data: Any = optional("The event's data.")
    cancel: Literal[True] = optional("Cancels the run.")
    no_undo: Flag = optional("With `cancel`: skips the undos that have not begun.")
    resume: Literal[True] = optional("Resumes the failed run.")
    flow: Any = optional("With `resume`: the version to go on with, as a path or an inline flow.")
    subflows: List = optional("With `flow`: its subflows, if they differ from the case's.")
    rerun: Paths = optional("With `resume`: finished steps to run again.", "from")
    outputs: Object = optional("With `resume`: outputs to take as those of steps, by path.")
    forget: Paths = optional("With `resume`: successes that may be lost or repeated.")


class Expect(Schema):
    status: RunStatus = optional("The run's status.")
    output: Any = optional("The run's output.")
    error: Annotated[dict[str, Any] | None, Expects("an object")] = optional(
        "Some of the fields of the run's error."
    )
    elapsed: Span = optional("The time from the run's start to its last event.")
    calls: Annotated[dict[str, int], Expects("an object with a number for each step")] = optional(
        "Attempts, by step id."
    )
    steps: Annotated[dict[str, str], Expects("an object with a status for each path")] = optional(
        "The last status at each path, or not_run."
    )
    order: Paths = optional("The attempts of all actions, in the order that they began.")
    sent: Annotated[dict[str, dict[str, Any]], Expects("an object with fields for each path")] = (
        optional("Some fields of the last attempt's config, and its `with`.")
    )
    refused: Filled = optional("The code with which publishing or starting is refused.")
