"""A statement with its `:name` parameters found, and the values to bind to them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from surefoot_executors.binary import decode_base64
from surefoot_executors.kit import Failure, to_json

PARAMETER = r"(?P<in_list>\bin\s*(?:\(\s*)?|\b(?:any|all)\s*\(\s*)?(?<![:\w]):(?P<name>[^\W\d]\w*)"
TRANSACTION_CONTROL = re.compile(
    r"(abort|begin|commit|end|start|xa|prepare transaction|rollback(?!( \w+)? to\b))\b"
)


@dataclass(frozen=True)
class Syntax:
    """What differs between databases in the text of a statement."""

    comment: str  # Regular expressions for what holds no parameter.
    quoted: str
    placeholder: Callable[[int], str]  # For the nth name, counted from 0.
    percent: str = "%"
    # Why this cannot be a query, where a read-only transaction would not stop it by itself.
    check_query: Callable[["Statement"], str | None] = lambda _: None


@dataclass(frozen=True)
class Statement:
    text: str  # As the driver takes it.
    verb: str  # The first word, in lower case.
    names: list[str]
    names_after_in: set[str]

    @classmethod
    def parse(cls, source: str, syntax: Syntax, *, read_only: bool) -> Self:
        names: dict[str, int] = {}
        names_after_in = set()

        def replace(token: re.Match[str]) -> str:
            name = token["name"]
            if name is None:
                return token[0]
            if token["in_list"]:
                names_after_in.add(name)
            return (token["in_list"] or "") + syntax.placeholder(names.setdefault(name, len(names)))

        tokens = f"(?is){syntax.comment}|{syntax.quoted}|{PARAMETER}"
        text = re.sub(tokens, replace, source.removeprefix("\ufeff").replace("%", syntax.percent))
        code = re.sub(f"(?s){syntax.comment}", " ", text).lower()
        opening = " ".join(code.lstrip("(; \t\r\n").split(maxsplit=3)[:3])
        statement = cls(text, re.split(r"\W", opening)[0], list(names), names_after_in)

        if not opening:
            raise _refused("the statement is empty")
        if "\0" in text:
            raise _refused("the statement holds a NUL character")
        if TRANSACTION_CONTROL.match(opening):
            verb = statement.verb.upper()
            raise _refused(f"a step is one transaction already, so it cannot hold {verb}")
        if read_only and (problem := syntax.check_query(statement)):
            raise _refused(f"a query is read-only, and {problem}")
        return statement

    def bind(self, values: Mapping[str, Any]) -> list[Any]:
        """The value for each of `names`. Lists and objects become JSON text."""
        bound = []
        for name in self.names:
            if name not in values:
                message = f"the SQL parameter :{name} has no value"
                raise Failure("missing_input", message, details={"input": name}, effect="none")
            value = values[name]
            if isinstance(value, list) and name in self.names_after_in:
                raise _refused(
                    f":{name} is a list, which binds as one JSON text and not for IN or ANY; "
                    "select from it with the database's JSON functions"
                )
            if isinstance(value, dict) and value.keys() == {"base64"}:
                try:
                    value = decode_base64(value["base64"])
                except ValueError:
                    raise _refused(f":{name} is not valid base64") from None
            bound.append(to_json(value) if isinstance(value, dict | list) else value)
        return bound


def bind_all(
    statements: list[Statement], items: list[dict[str, Any]], inputs: dict[str, Any]
) -> list[list[list[Any]]]:
    """For each item, the values of each statement. An item's fields come before the inputs."""
    calls = []
    for index, item in enumerate(items):
        try:
            calls.append([statement.bind(inputs | item) for statement in statements])
        except Failure as failure:
            if items != [{}]:
                failure.message += f" (item {index} of each)"
            raise
    return calls


def check_verb(statement: Statement, verbs: tuple[str, ...]) -> str | None:
    if statement.verb in verbs:
        return None
    return (
        f"begins with {', '.join(verbs).upper()}, not with {statement.verb!r}. "
        "Check its syntax, or use execute to change data"
    )


def hide_values(message: str, values: Mapping[str, Any]) -> str:
    """Puts `:name` where a database's message quotes a parameter, whole or cut short."""
    texts = {name: str(value).strip() for name, value in values.items() if value is not None}
    for name, text in sorted(texts.items(), key=lambda item: -len(item[1])):
        if len(text) > 8:
            while (start := message.find(text[:8])) >= 0:
                end = start + 8
                while end < len(message) and text.startswith(message[end], end - start):
                    end += 1
                message = f"{message[:start]}\0{message[end:]}"
        elif text:
            message = re.sub(rf"(?<![\w:]){re.escape(text)}(?!\w)", "\0", message)
        message = message.replace("\0", f":{name}")
    return message


def _refused(message: str) -> Failure:
    return Failure("sql_failed", message, effect="none")
