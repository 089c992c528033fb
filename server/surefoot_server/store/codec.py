"""Records as JSON text and back. The names of their fields are part of the stored format."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import compress
from operator import attrgetter, is_not
from typing import Any, TypeVar, get_args, get_type_hints

from surefoot_server import data
from surefoot_server.data import Json, LargeList

T = TypeVar("T")


class Encoder:
    """Writes a large list as `{"$large": ID, "length": N}`, and notes its id.

    The ids are stored beside the text, so users' data that looks like a reference stays data.
    """

    def __init__(self, mask_json: Callable[[str], str] = str) -> None:
        self._mask_json = mask_json
        self._large: list[str] = []
        self._encode = data.encoder(self._plain)

    def value(self, value: Json) -> str:
        return "null" if value is None else self._encode(value)

    def record(self, record: object, without: tuple[str, ...] = ()) -> str:
        return self.value(_changed_fields(record, without))

    def masked(self, text: str) -> str | None:
        """The text with its secrets masked, or None if it holds none."""
        masked = self._mask_json(text)
        return None if masked == text else masked

    def take_large(self) -> str:
        """The ids met since the last call."""
        ids = " ".join(self._large)
        self._large.clear()
        return ids

    def _plain(self, value: object) -> Json:
        if isinstance(value, LargeList):
            self._large.append(value.id)
            return {"$large": value.id, "length": value.length}
        return _changed_fields(value, ())


def load_value(text: str, large: str = "") -> Json:
    if not large:
        return data.load(text)
    ids = large.split()

    def restore(members: dict[str, Json]) -> Json:
        is_reference = members.get("$large") in ids
        return LargeList(members["$large"], members["length"]) if is_reference else members

    return data.load(text, object_hook=restore)


def load_record(kind: type[T], text: str, large: str = "", /, **columns: Any) -> T:
    return _build(kind, load_value(text, large) | columns)


def _changed_fields(record: object, without: tuple[str, ...]) -> dict[str, Json]:
    """Leaves out what is still the default. Every step comes here twice, so it loops in C."""
    kind: Any = type(record)
    names, read, defaults = _layout(kind, without)
    values = read(record)
    return dict(compress(zip(names, values, strict=True), map(is_not, values, defaults)))


@cache
def _layout(kind: Any, without: tuple[str, ...]) -> tuple[list[str], Any, list[object]]:
    kept = [field for field in fields(kind) if field.name not in without]
    names = [field.name for field in kept]
    return names, attrgetter(*names), [field.default for field in kept]


def _build(kind: Callable[..., T], members: dict[str, Json]) -> T:
    for name, inner in _inner_records(kind):
        if isinstance(value := members.get(name), list):
            members[name] = [_build(inner, item) for item in value]
        elif value is not None:
            members[name] = _build(inner, value)
    return kind(**members)


@cache
def _inner_records(kind: Any) -> list[tuple[str, Any]]:
    """The fields that hold a record, a list of records, or a record or None."""
    return [
        (name, inner)
        for name, hint in get_type_hints(kind).items()
        for inner in (hint, *get_args(hint))
        if is_dataclass(inner)
    ]
