"""A value of a document with its location, so that a mistake is reported on its line.

Reporting does not raise: the caller goes on, and the user sees all mistakes at once.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, TypeAlias, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from surefoot_server.data import Json, printable
from surefoot_server.flows.kinds import KINDS
from surefoot_server.flows.messages import listed, shortened, shown, suggestion
from surefoot_server.flows.parsing.field_types import Expects, Schema
from surefoot_server.flows.source.errors import Location
from surefoot_server.problems import Problem, refusal

Fields: TypeAlias = dict[str, "Node"]

# A suggestion costs a pass over all known names, so one for every error would be quadratic.
_MAX_SUGGESTIONS = 100
# What other tools call the same thing.
_SYNONYMS = {
    "retries": ("retry", "extra_attempts"),
    "attempts": ("extra_attempts",),
    "max_attempts": ("extra_attempts",),
    "concurrency": ("at_once",),
    "condition": ("when", "skip_if"),
    "when": ("skip_if", "only_if"),
    "inputs": ("with",),
    "params": ("query", "with"),
    "cron": ("schedule",),
    "body": ("text",),
    "sleep": ("wait_after",),
}


@dataclass(slots=True)
class Report:
    """Collects the errors and warnings of one document."""

    file: str | None
    line: Callable[[Location], int | None]
    # False while a stored flow is loaded. It was checked when it was published, by the rules of
    # that day, so no schema is applied and `Node.refuse` and `Node.warn` do nothing.
    checking: bool = True
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def suggest(self, name: str, known: Iterable[str]) -> str | None:
        noted = len(self.problems) + len(self.warnings)
        return suggestion(name, known) if noted < _MAX_SUGGESTIONS else None


@dataclass(frozen=True, slots=True)
class Node:
    data: Json
    report: Report
    location: Location = ()
    # The id of the step that holds this value.
    step: str | None = None
    # The error code of a mistake in this value.
    code: str = "invalid_flow"

    def __getitem__(self, key: str | int) -> "Node":
        return Node(self.data[key], self.report, (*self.location, key), self.step, self.code)

    @property
    def line(self) -> int | None:
        return self.report.line(self.location)

    @property
    def pointer(self) -> str:
        keys = (str(key).replace("~", "~0").replace("/", "~1") for key in self.location)
        return printable("".join(f"/{key}" for key in keys))

    @property
    def label(self) -> str:
        """How a message names this value."""
        match self.location:
            case (*_, str(key)):
                return listed([key])
            case (*_, str(key), int(index)):
                return f"item {index + 1} of {listed([key])}"
        return "the item" if self.location else "a flow"

    def coded(self, code: str) -> "Node":
        return replace(self, code=code)

    def refuse(
        self, message: str, hint: str, code: str | None = None, missing_file: str | None = None
    ) -> None:
        if not self.report.checking:
            return
        problem = self._problem(code or self.code, message, hint)
        self.report.problems.append(replace(problem, missing_file=missing_file))

    def warn(self, message: str, hint: str) -> None:
        """Notes something that is valid, but hardly what its author meant."""
        if not self.report.checking:
            return
        self.report.warnings.append(self._problem("warning", message, hint))

    def _problem(self, code: str, message: str, hint: str) -> Problem:
        message, hint, file = printable(message), printable(hint), self.report.file
        return Problem(code, message, hint, file, self.line, self.step, pointer=self.pointer)

    def expected(self, words: str, hint: str) -> None:
        """Refuses the value with "it must be WORDS, not …"."""
        if isinstance(self.data, bool | int | float) and words.startswith("text"):
            hint = "Put it in quotes to make it text."
        found = "but it is empty" if self.data is None else f"not {shown(self.data)}"
        self.refuse(f"{self.label} must be {words}, {found}", hint)

    def items(self, words: str, hint: str) -> list["Node"]:
        if isinstance(self.data, list):
            return [self[index] for index in range(len(self.data))]
        self.expected(words, hint)
        return []

    def members(self, words: str, hint: str) -> Fields:
        if isinstance(self.data, dict):
            return {key: self[key] for key in self.data}
        self.expected(words, hint)
        return {}

    def fields(self, schema: type[Schema], codes: Mapping[str, str] = {}) -> Fields:
        """Validates an object against a schema, and returns the members that are valid."""
        known = _keys(schema)
        if not isinstance(self.data, dict):
            self.expected("an object", _keys_hint(known))
            return {}
        fields = {
            key: self[key].coded(codes[key]) if key in codes else self[key] for key in self.data
        }
        unknown = [key for key in fields if key not in known]
        if not self.report.checking:
            if unknown:  # To ignore it could skip an undo or a limit. No release removes a key.
                message = f"a stored flow uses {listed(unknown, 'and')}, from a later Surefoot"
                raise refusal("newer_database", message, "Upgrade.")
            return fields
        for key in unknown:
            fields.pop(key)._refuse_key(key, known, self._misindented(key, known))
        try:
            schema.model_validate({key: node.data for key, node in fields.items()})
        except ValidationError as failure:
            for error in failure.errors(include_url=False):
                key = str(error["loc"][0])
                about = f"`{key}`: {known[key].description}"
                if error["type"] == "missing" and len(error["loc"]) == 1:
                    absent = replace(self, location=(*self.location, key))
                    absent.refuse(f"{self.label} needs `{key}`", f"Add {about}")
                elif key in fields:
                    fields.pop(key)._refuse_value(error, known[key], about)
        return fields

    def has(self, key: str) -> bool:
        """Whether the key is present, even with an invalid value."""
        return isinstance(self.data, dict) and key in self.data

    def one_of(self, *keys: str, needed: bool = True) -> None:
        written = [key for key in keys if self.has(key)]
        if len(written) > 1:
            self[written[1]].refuse(
                f"{self.label} cannot have {listed(written, 'and')} together", "Keep one of them."
            )
        elif needed and not written and isinstance(self.data, dict):
            self.refuse(f"{self.label} needs {listed(keys)}", "Add one of them.")

    def _misindented(self, key: str, known: Mapping[str, FieldInfo]) -> str | None:
        """A hint, if the key belongs one level further in or out."""
        for name in filter(self.has, known):
            if key in _keys_inside(known[name]) and not self[name].has(key):
                return f"It belongs inside `{name}`: indent it further."
        if self.location and key in KINDS.get(str(self.location[-1]), ()):
            return f"It is a setting of the step: put it beside {self.label}, not inside."
        return None

    def _refuse_key(self, key: str, known: Mapping[str, FieldInfo], hint: str | None) -> None:
        meant = [f"Did you mean `{name}`?" for name in _SYNONYMS.get(key, ()) if name in known]
        hint = hint or (meant[0] if meant else self.report.suggest(key, known))
        if hint is None and self.data is None:
            hint = "Inside { }, put quotes around a value that holds a comma."
        self.refuse(f"unknown key `{shortened(key)}`", hint or _keys_hint(known))

    def _refuse_value(self, error: ErrorDetails, info: FieldInfo, hint: str) -> None:
        if error["type"] == "value_error":
            self.refuse(f"{self.label}: {error['ctx']['error']}", hint)
        elif get_origin(info.annotation) is Literal:
            choices = get_args(info.annotation)
            self.expected(listed(choices), self.report.suggest(str(self.data), choices) or hint)
        else:
            words = [it.words for it in info.metadata if isinstance(it, Expects)][-1]
            if inner := [self[key] for key in error["loc"][1:] if self.has(str(key))]:
                found = f"{inner[0].label} is {shown(inner[0].data)}"
                inner[0].refuse(f"{self.label} must be {words}, but {found}", hint)
            else:
                self.expected(words, hint)


def plain(fields: Fields, *keys: str) -> dict[str, Json]:
    """The data of those keys that are written, so that the model's defaults fill in the rest."""
    return {key: fields[key].data for key in keys if key in fields}


@cache
def _keys(schema: type[Schema]) -> dict[str, FieldInfo]:
    schema.model_rebuild()
    return {info.alias or name: info for name, info in schema.model_fields.items()}


def _keys_inside(info: FieldInfo) -> set[str]:
    types = get_args(info.annotation) or (info.annotation,)
    schemas: list[type[Schema]] = [
        it for it in types if isinstance(it, type) and issubclass(it, Schema)
    ]
    return {key for schema in schemas for key in _keys(schema)}


def _keys_hint(known: Iterable[str]) -> str:
    return f"The keys here are {listed((key for key in known if key != '$schema'), 'and')}."
