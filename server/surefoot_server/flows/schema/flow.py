"""The schema of a flow and its steps."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field, SkipValidation

from surefoot_server.flows.actions.config import Pairs
from surefoot_server.flows.actions.email import Email
from surefoot_server.flows.actions.http import Http
from surefoot_server.flows.actions.plugin import Plugin
from surefoot_server.flows.actions.scrape import Scrape
from surefoot_server.flows.actions.script import ScriptFile
from surefoot_server.flows.actions.sql import Sql
from surefoot_server.flows.parsing.field_types import (
    CacheTime,
    Condition,
    Count,
    Duration,
    Expects,
    Filled,
    Flag,
    Key,
    Limit,
    Name,
    Object,
    OrExpression,
    Python,
    ResponseTime,
    RetryDelay,
    Schema,
    Tag,
    Text,
    Timeout,
    Wait,
    optional,
    required,
)

Steps: TypeAlias = SkipValidation[list["Step"]]
Description: TypeAlias = Annotated[str | None, Expects("text")]


Tolerance: TypeAlias = Annotated[
    Annotated[int, Field(ge=0)]
    | Annotated[str, Field(pattern=r"^(100|[0-9]{1,2}(\.[0-9]+)?) ?%$")],
    Expects("a whole number, or a share such as 2%"),
]
Sensitive: TypeAlias = Annotated[
    bool
    | Annotated[
        list[Annotated[str, Field(pattern=r"^[^.\[$]+(\.[^.\[]+)*$")]], Field(min_length=1)
    ],
    Expects("true, or a list of paths such as body.access_token"),
]


class Retry(Schema):
    extra_attempts: Annotated[int, Field(ge=1, le=10), Expects("a whole number from 1 to 10")] = (
        optional("Attempts after the first. Default 2.")
    )
    delay: RetryDelay = optional("The wait before the second attempt, 1s to 1h. Default 30s.")
    backoff: Literal["constant", "exponential"] = optional("Default: exponential, up to 1h.")
    only_if: Condition = optional("Retries only if true. Sees `error`.")
    jitter: Flag = optional("Varies each wait at random.")


class StopIf(Schema):
    when: Condition = required("Stops the flow if true. Sees `result`.")
    outcome: Literal["success", "skipped", "error"] = optional(
        "How the run ends. Default: success.", "as"
    )


class Until(Schema):
    until: Text = required("An ISO 8601 time, or an expression that gives one or a Date.")


class ErrorPath(Schema):
    steps: Steps = required("Run after the failure. They see `error`.")
    then: Literal["continue"] = optional(
        "With `continue`, the flow goes on after the failed step. Default: end here."
    )


class Ask(Schema):
    ask: SkipValidation["Step"] = required("An idempotent action that finds out what happened.")
    took_effect: Condition = required("True if the step did its work. Sees `result`.")


class If(Schema):
    when: Condition = required("Chooses the list that runs.")
    then: Steps = required("Run if the condition is true.")
    otherwise: Steps = optional("Run if it is false.", "else")


class Loop(Schema):
    items: Any = optional("A list, or a SQL step's output.")
    mode: Literal["sequential", "parallel", "while"] = optional("Default: sequential.")
    at_once: Count = optional("The size of a wave in parallel mode. Default 5, capped at 20.")
    stop_when: Condition = optional("Ends the loop after an iteration. Sees `result`.")
    max_iterations: Annotated[
        int, Field(ge=1, le=1000), Expects("a whole number from 1 to 1000")
    ] = optional("A while loop fails if it has not stopped by then. Default 100.")
    tolerate: Tolerance = optional("How many iterations may fail, such as 3 or 2%.")
    steps: Steps = required("One iteration.")


class Approval(Schema):
    message: Text = optional("What the person is asked.")
    timeout: Timeout = optional("How long to wait. Default: without limit.")


class WaitFor(Schema):
    event: Name = required("The event's name.")
    key: Key = optional("Only an event with this key will do. Default: the empty key.")
    timeout: Timeout = optional("How long to wait. Default: without limit.")


class Concurrency(Schema):
    key: Key = required("Attempts with this key share the limit, in all flows.")
    limit: Limit = optional("How many may be in flight. Default 1.")


class FlowConcurrency(Schema):
    key: Key = optional("Runs with this key share the limit. Sees `inputs` and `vars`.")
    limit: Limit = optional("How many may be under way. Default 1.")
    overflow: Literal["queue", "skip", "latest"] = optional(
        "What a run does that finds the key taken. Default: queue."
    )


class RateLimit(Schema):
    key: Key = required("Attempts with this key share the limit, in all flows.")
    max: Limit = required("How many attempts may start in any span of `per`.")
    per: Duration = required("The span, such as 1s.")


class Fail(Schema):
    code: Filled = required("The error's code.")
    message: Text = optional("The error's message.")


class Step(Schema):
    """An id, exactly one kind, and settings."""

    id: Text = required("A JavaScript identifier, unique in the flow.")
    name: Text = optional("Shown to people. Default: the id.")

    script: SkipValidation[Python | ScriptFile] = optional("Python code with a `main` function.")
    sql: SkipValidation[Sql] = optional("Queries or changes a database.")
    http: SkipValidation[Http] = optional("Sends an HTTP request.")
    email: SkipValidation[Email] = optional("Sends an email.")
    scrape: SkipValidation[Scrape] = optional("Extracts data from a web page.")
    plugin: SkipValidation[Plugin] = optional("Calls an executor of your own.")
    transform: Any = optional("Works out a value.")
    flow: Name = optional("Runs this published flow, with `with` as its inputs.")
    scope: Steps = optional("Steps that the settings treat as one unit.")
    if_: SkipValidation[If] = optional("Runs one of two lists.", "if")
    parallel: SkipValidation[dict[str, Steps]] = optional("Branches that run together.")
    loop: SkipValidation[Loop] = optional("Repeats steps.")
    approval: SkipValidation[Approval] = optional("Waits for a person.")
    wait_for: SkipValidation[WaitFor] = optional("Waits for an event.")
    fail: SkipValidation[Fail] = optional("Fails on purpose.")

    with_: Object = optional("The step's own inputs.", "with")
    runs_on: Tag = optional("Only an executor that was started with this `--tag` takes it.")
    skip_if: Condition = optional("Skips the step if true.")
    cache: CacheTime = optional("Reuses a success for this long, 1m to 7d.")
    timeout: Timeout = optional("Limits each attempt.")
    retry: SkipValidation[bool | Retry] = optional("Tries again after a failure.")
    total_timeout: Timeout = optional("Limits all attempts and their waits together.")
    continue_on_error: Condition = optional("Goes on after a failure. Sees `error`.")
    on_error: SkipValidation[Literal["propagate", "stop", "other_branches"] | Steps | ErrorPath] = (
        optional("What a failure does, or the steps that handle it.")
    )
    set: Object = optional("Variables to write after a success. Sees `result`.")
    stop_if: SkipValidation[Condition | StopIf] = optional("Ends the flow after a success.")
    wait_after: SkipValidation[Wait | Until] = optional("Waits after a success, 1s to 30d.")
    undo: Steps = optional("Take the step's success back if the run fails. They see `result`.")
    sensitive: Sensitive = optional("Makes the text in the output, or at these paths, secret.")
    concurrency: SkipValidation[Concurrency] = optional("Limits the attempts in flight.")
    rate_limit: SkipValidation[RateLimit] = optional("Limits how often attempts start.")
    idempotent: Flag = optional("Running it twice has the effect of running it once.")
    safe_to_retry: Flag = optional("It may run again once the last outcome is known.")
    risk: Literal["none", "low", "medium", "high"] = optional("Shown to people.")
    recovery: SkipValidation[Literal["suspend", "fail", "rerun"] | Ask] = optional(
        "What to do when nobody knows whether the step took effect."
    )


class Input(Schema):
    type: Literal["string", "integer", "number", "boolean", "array", "object", "null"] = optional(
        "Default: any value."
    )
    default: Any = optional("Without a default, the input is required.")
    description: Description = optional("Shown to people.")


class Handler(Schema):
    steps: Steps = required("Run when the run is about to fail. They see `error`.")
    retry_if: Condition = optional("Resumes the run if true and safe, at most three times.")


class Schedule(Schema):
    schedule: Text = required("A cron expression, or a name such as @daily.")
    timezone: Text = optional("An IANA name such as Europe/Berlin. Default UTC.")
    inputs: Pairs = optional("Each run's inputs. Sees `vars`, `secrets` and `run.scheduled_for`.")
    overlap: Literal["latest", "queue", "skip", "allow"] = optional(
        "What a due time does while the last run has not ended. Default: latest."
    )


class Send(Schema):
    event: Name = required("The event's name.")
    key: Any = optional("Which waiting step it is for. Default: empty.")
    data: Any = optional("That step's output. Default: the body.")


class Respond(Schema):
    wait: ResponseTime = required("How long to wait for the run's end, at most 5m.")


class Webhook(Schema):
    webhook: Name = required("The NAME in POST /hooks/NAME.")
    secret: SkipValidation[str] = required("Names the secret to prove: ${{ secrets.NAME }}.")
    dedupe: Text = optional("Deliveries for which this expression agrees give one run.")
    verify: Literal["github", "gitlab", "stripe", "slack", "shopify", "standard", "url"] = optional(
        "Who sends it, and so how the secret is proved."
    )
    when: Condition = optional("If false, the delivery is acknowledged and starts nothing.")
    inputs: SkipValidation[OrExpression[Object]] = optional(
        "The run's inputs, in place of the body."
    )
    send: SkipValidation[Send] = optional("Sends an event in place of starting a run.")
    respond: SkipValidation[Respond] = optional(
        "Answers with the run's result, if it ends in time."
    )


class CircuitBreaker(Schema):
    failures: Count = required("Failed runs in a row before new runs are held.")
    cooldown: Duration = required("How long until one run is let through.")


class Flow(Schema):
    """A Surefoot flow."""

    name: Name = required("The name that it is published under.")
    description: Description = optional("Shown to people.")
    inputs: SkipValidation[dict[str, Input | None]] = optional("Without this, any are accepted.")
    vars: Object = optional("Default variables.")
    labels: SkipValidation[dict[str, Key]] = optional("To find runs by. See `inputs` and `vars`.")
    concurrency: SkipValidation[FlowConcurrency] = optional("Limits the runs under way.")
    steps: Steps = required("Run in order.")
    output: Any = optional("The run's output. Default: the last step's.")
    timeout: Duration = optional("Limits the run's working time. Default 30m.")
    on_error: SkipValidation[Steps | Handler] = optional("The handler of last resort.")
    finally_: Steps = optional("Run last, however the run ends. They see `error`.", "finally")
    on_needs_person: Steps = optional("Run each time that someone is needed. They see `need`.")
    triggers: SkipValidation[list[Schedule | Webhook]] = optional("Schedules and webhooks.")
    circuit_breaker: SkipValidation[CircuitBreaker] = optional("Holds runs after many failures.")
    log_level: Literal["debug", "info", "warning", "error"] = optional("Default: info.")
    schema_: Text = optional("For editors: where the JSON Schema is.", "$schema")
