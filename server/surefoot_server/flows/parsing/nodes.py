"""A cursor over a flow's data that notes each fault where it is, and carries on."""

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
from surefoot_server.flows.parsing.field_types import Expects, Shape
from surefoot_server.flows.source.errors import Location
from surefoot_server.problems import Problem

Fields: TypeAlias = dict[str, "Part"]

# A suggestion costs a pass over all known names, which a flood of faults would make quadratic.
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
    """The problems of one flow."""

    file: str | None
    line: Callable[[Location], int | None]
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def suggest(self, name: str, known: Iterable[str]) -> str | None:
        noted = len(self.problems) + len(self.warnings)
        return suggestion(name, known) if noted < _MAX_SUGGESTIONS else None


@dataclass(frozen=True, slots=True)
class Part:
    data: Json
    report: Report
    location: Location = ()
    # The step that this is part of.
    step: str | None = None
    # What a fault in its shape is called.
    code: str = "invalid_flow"

    def __getitem__(self, key: str | int) -> "Part":
        return Part(self.data[key], self.report, (*self.location, key), self.step, self.code)

    @property
    def line(self) -> int | None:
        return self.report.line(self.location)

    @property
    def label(self) -> str:
        """What a message calls this."""
        match self.location:
            case (*_, str(key)):
                return listed([key])
            case (*_, str(key), int(index)):
                return f"item {index + 1} of {listed([key])}"
        return "the item" if self.location else "a flow"

    def coded(self, code: str) -> "Part":
        return replace(self, code=code)

    def refuse(
        self, message: str, hint: str, code: str | None = None, missing_file: str | None = None
    ) -> None:
        message, hint, file = printable(message), printable(hint), self.report.file
        self.report.problems.append(
            Problem(code or self.code, message, hint, file, self.line, self.step, missing_file)
        )

    def warn(self, message: str, hint: str) -> None:
        """Notes something that is valid, but hardly what its author meant."""
        message, hint, file = printable(message), printable(hint), self.report.file
        self.report.warnings.append(Problem("warning", message, hint, file, self.line, self.step))

    def expected(self, words: str, hint: str) -> None:
        """Refuses this for not being what the words describe."""
        if isinstance(self.data, bool | int | float) and words.startswith("text"):
            hint = "Put it in quotes to make it text."
        found = "but it is empty" if self.data is None else f"not {shown(self.data)}"
        self.refuse(f"{self.label} must be {words}, {found}", hint)

    def items(self, words: str, hint: str) -> list["Part"]:
        if isinstance(self.data, list):
            return [self[index] for index in range(len(self.data))]
        self.expected(words, hint)
        return []

    def members(self, words: str, hint: str) -> Fields:
        if isinstance(self.data, dict):
            return {key: self[key] for key in self.data}
        self.expected(words, hint)
        return {}

    def fields(self, shape: type[Shape], codes: Mapping[str, str] = {}) -> Fields:
        """Checks this against a shape, and gives the keys that are fit to use."""
        known = _keys(shape)
        if not isinstance(self.data, dict):
            self.expected("an object", _keys_hint(known))
            return {}
        fields = {
            key: self[key].coded(codes[key]) if key in codes else self[key] for key in self.data
        }
        for key in [key for key in fields if key not in known]:
            fields.pop(key)._refuse_key(key, known, self._misindented(key, known))
        try:
            shape.model_validate({key: part.data for key, part in fields.items()})
        except ValidationError as failure:
            for error in failure.errors(include_url=False):
                key = str(error["loc"][0])
                about = f"`{key}`: {known[key].description}"
                if error["type"] == "missing" and len(error["loc"]) == 1:
                    self.refuse(f"{self.label} needs `{key}`", f"Add {about}")
                elif key in fields:
                    fields.pop(key)._refuse_value(error, known[key], about)
        return fields

    def has(self, key: str) -> bool:
        """Whether the key is written, well or badly."""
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
def _keys(shape: type[Shape]) -> dict[str, FieldInfo]:
    shape.model_rebuild()
    return {info.alias or name: info for name, info in shape.model_fields.items()}


def _keys_inside(info: FieldInfo) -> set[str]:
    types = get_args(info.annotation) or (info.annotation,)
    shapes: list[type[Shape]] = [
        it for it in types if isinstance(it, type) and issubclass(it, Shape)
    ]
    return {key for shape in shapes for key in _keys(shape)}


def _keys_hint(known: Iterable[str]) -> str:
    return f"The keys here are {listed((key for key in known if key != '$schema'), 'and')}."
