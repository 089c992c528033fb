"""The form that starts a run: a field for each input that the flow declares."""

import json
import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from surefoot import values
from surefoot.errors import InvalidRequest
from surefoot.records import Input, Problem
from surefoot_console import forms

# By type: what its JSON text starts with or is, and the words for it.
_TYPES = {
    "integer": (r"-?(0|[1-9][0-9]*)", "a whole number with no separators, such as 1000"),
    "number": (
        r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?",
        "a number with a point and no other separators, such as 1000.5",
    ),
    "boolean": (r"true|false", "true or false"),
    "array": (r"\[.*", 'a JSON list, such as ["a", "b"]'),
    "object": (r"\{.*", 'a JSON object, such as {"a": 1}'),
    "null": (r"null", "null"),
}


def field_name(declared: Input) -> str:
    return f"input.{quote(declared.name)}"


def default_text(declared: Input) -> str:
    """What an input's field holds at first."""
    if declared.required or declared.default is None:
        return ""
    text = declared.default if declared.type == "string" else values.dump(declared.default, "it")
    return str(text).replace("\r\n", "\n")


def changed(declared: Sequence[Input], form: Mapping[str, str]) -> dict[str, str]:
    """The form without the defaults that were left as they were."""
    defaults = {field_name(one): default_text(one) for one in declared if not one.required}
    return {name: text for name, text in form.items() if defaults.get(name) != text}


def as_json(declared: Sequence[Input], form: Mapping[str, str]) -> str:
    """An untouched default is left out: the page shows it masked, and the server has it whole."""
    members, wrong, form = [], {}, changed(declared, form)
    for one in declared:
        try:
            if written := _written(one, form.get(field_name(one))):
                members.append(f"{json.dumps(one.name)}:{written}")
        except InvalidRequest as refusal:
            wrong[field_name(one)] = refusal.problems[0]
    if wrong:
        raise forms.WrongFields(wrong)
    return "{" + ",".join(members) + "}"


def _written(declared: Input, text: str | None) -> str:
    what = f"the input `{declared.name}`"
    if declared.required and not (text or "").strip():
        raise forms.invalid(f"{what} is required")
    if text is None:
        return ""
    if declared.type == "string":
        return json.dumps(text)
    pattern, words = _TYPES.get(declared.type or "", (".*", ""))
    if text.strip() and not re.fullmatch(pattern, text.strip(), re.DOTALL):
        raise InvalidRequest(Problem(code="invalid_input", message=f"{what} must be {words}"))
    return forms.json_field(text, what, field_name(declared))
