"""One line on what a step does. No line shows the credentials in a URL."""

import re
from collections.abc import Mapping
from fractions import Fraction

from surefoot.exact_json import Encoder
from surefoot.words import count
from surefoot_server.expressions import Constant, Expression, ListOf, ObjectOf, Text, Value
from surefoot_server.flows.durations import format_duration
from surefoot_server.flows.messages import listed, shortened
from surefoot_server.flows.model import (
    Action,
    Approval,
    Fail,
    If,
    Loop,
    Parallel,
    Scope,
    Step,
    Subflow,
    Transform,
    WaitFor,
)

# A password that was not percent-encoded can hold anything, so it reaches to the last `@`.
_CREDENTIALS = re.compile(r"://(?:[^/:]*+:(?![0-9]+/).*|[^/]*)@", re.DOTALL)
_SECRET_PARAMETER = re.compile(
    r"([?&;][\w-]*(?:password|passwd|pwd|secret|token|key|sig|signature)=)(?!\$\{\{)[^&#\s]+",
    re.IGNORECASE,
)


def summary(step: Step) -> str:
    match step.body:
        case Action() as action:
            return _action(action)
        case Transform(value):
            return written(value)
        case Subflow(name):
            return name
        case Scope(steps):
            return f"{count(len(steps), 'step')} as one unit"
        case If(when):
            return written(when, bare=True)
        case Parallel(branches):
            return f"{listed(branches, 'and')} together"
        case Loop() as loop:
            return _loop(loop)
        case Approval(message, timeout):
            limit = "" if timeout is None else f" (for up to {length(timeout)})"
            return f"{written(message) or 'waits for a person'}{limit}"
        case WaitFor(event, key, timeout):
            limit = "" if timeout is None else f" (for up to {length(timeout)})"
            return f"the event {event}{with_key(key)}{limit}"
        case Fail(code, message):
            return f"{written(code)}: {written(message)}"


def written(value: Value, bare: bool = False) -> str:
    """The value much as the file has it, on one short line. `bare` suits a condition."""
    text = value.source if bare and isinstance(value, Expression) else _text(value)
    return shortened(_SECRET_PARAMETER.sub(r"\1***", _CREDENTIALS.sub("://***@", text)))


def with_key(key: Value) -> str:
    return f" with the key {text}" if (text := written(key)) else ""


def length(duration: float | Value) -> str:
    return format_duration(duration) if isinstance(duration, int | float) else written(duration)


def _action(action: Action) -> str:
    if action.defaults is None:
        return action.kind
    config = _members(action.config)

    def first(*keys: str) -> str:
        return next((written(config[key]) for key in keys if key in config), "")

    match action.kind:
        case "script":
            return first("file") or "Python code"
        case "http":
            method = first("method") or "GET"
            return f"{method.upper() if method.isalpha() else method} {first('url')}"
        case "sql":
            return first("query", "execute")
        case "email":
            return f"to {first('to', 'cc', 'bcc')}: {first('subject')}".removesuffix(": ")
    return first("url")


def _loop(loop: Loop) -> str:
    until = f", until {written(loop.stop_when, bare=True)}" if loop.stop_when else ""
    if loop.items is None:
        is_while = loop.mode == "while"  # A draft may lack its items.
        return f"up to {count(loop.max_iterations, 'iteration')}{until}" if is_while else ""
    pace = f"{loop.at_once} at a time" if loop.mode == "parallel" else "one at a time"
    if isinstance(loop.tolerate, Fraction):
        until += f", of which {float(loop.tolerate * 100):g}% may fail"
    elif loop.tolerate is not None:
        until += f", of which {loop.tolerate:,} may fail"
    return f"for each of {written(loop.items)}, {pace}{until}"


def _members(config: Value) -> Mapping[str, Value]:
    if isinstance(config, Constant):
        return {key: Constant(value) for key, value in config.value.items()}
    return config.items if isinstance(config, ObjectOf) else {}


def _text(value: Value) -> str:
    match value:
        case Constant(data):
            return data if isinstance(data, str) else Encoder(separators=None).encode(data)
        case Expression(source):
            return f"${{{{ {source} }}}}"
        case Text(parts):
            return "".join(part if isinstance(part, str) else _text(part) for part in parts)
        case ListOf(items):
            return f"[{', '.join(map(_text, items))}]"
        case ObjectOf(members):
            return f"{{{', '.join(f'{key}: {_text(it)}' for key, it in members.items())}}}"
