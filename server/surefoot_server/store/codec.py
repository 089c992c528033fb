"""Records and users' data as the text of columns, with secrets masked and the truth sealed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from surefoot_server import data
from surefoot_server.data import Json, LargeList
from surefoot_server.engine.ports import NewerData
from surefoot_server.engine.state import StoredValue
from surefoot_server.secrets import Masker, Sealer, Secrets

T = TypeVar("T")

# What reading a damaged row can raise.
UNREADABLE = (ValueError, TypeError, AttributeError, KeyError, msgspec.DecodeError)
# The fields of records that can hold text from outside. Those named `*_json` can too.
_FREE_TEXT = frozenset({"code", "message", "note", "by", "comment", "name", "step_name"})
_FROM_A_NEWER_VERSION = ("Object contains unknown field", "Invalid enum value", "Invalid value")

# The one thing in a record that msgspec does not know is the StoredValue of `run.last_success`.
_encode_record = msgspec.json.Encoder(enc_hook=lambda stored: (stored.id, stored.length)).encode
_references: list[str] = []


@dataclass(frozen=True, slots=True)
class Protection:
    secrets: Secrets
    sealer: Sealer


def record_text(record: msgspec.Struct) -> str:
    return _encode_record(record).decode()


def read_record(decoder: "msgspec.json.Decoder[T]", text: str) -> T:
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        if str(error).startswith(_FROM_A_NEWER_VERSION):
            raise NewerData from None
        raise


def _reference(value: data.Reference) -> Json:
    _references.append(value.id)
    return {
        "$large" if isinstance(value, LargeList) else "$stored": value.id,
        "length": value.length,
    }


_encode_value = data.encoder(_reference)


def value_text(value: Json) -> tuple[str, str]:
    """The JSON, and the ids that it refers to.

    The ids are stored beside the text, so users' data that looks like a reference stays data.
    """
    if value is None:
        return "null", ""
    _references.clear()
    return _encode_value(value), " ".join(_references)


def read_value(text: str, large: str = "") -> Json:
    if not large:
        return data.load(text)
    ids = large.split()

    def restore(members: dict[str, Json]) -> Json:
        if members.get("$large") in ids:
            return LargeList(members["$large"], members["length"])
        if members.get("$stored") in ids:
            return StoredValue(members["$stored"], members["length"])
        return members

    return data.load(text, restore)


class Columns:
    """Gathers a row's columns that may hold a secret."""

    __slots__ = ("_large", "_masker", "_shown", "_true")

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._true: list[str] = []
        self._shown: list[str] = []
        self._large = ""

    def record(self, record: msgspec.Struct) -> "Columns":
        text = shown = record_text(record)
        if self._masker.may_be_in(text):
            fields = msgspec.json.decode(text)
            if (masked := self._mask_fields(fields)) != fields:
                shown = _encode_record(masked).decode()
        return self._add(text, shown)

    def value(self, value: Json, shown: str | None = None) -> "Columns":
        """`shown` is a copy that was masked for secrets which may no longer be known."""
        text, large = value_text(value)
        if large:
            self._large = f"{self._large} {large}".lstrip()
        if shown:
            return self._add(text, self._masker.json(shown))
        if self._masker.may_be_in(text):
            return self._add(text, value_text(self._masker.value(value))[0])
        return self._add(text, text)

    def text(self, text: str, shown: str | None = None) -> "Columns":
        """For JSON that refers to nothing."""
        return self._add(text, self._masker.json(shown or text))

    def seal(self, sealer: Sealer) -> tuple[Any, ...]:
        """The values of `large`, of the columns in order, and of `sealed`."""
        if self._shown == self._true:
            return self._large, *self._shown, None
        true = "\0".join(self._true)
        found = json.dumps(self._masker.found_in(true))
        return self._large, *self._shown, sealer.seal(f"{found}\0{true}")

    def _add(self, true: str, shown: str) -> "Columns":
        self._true.append(true)
        self._shown.append(shown)
        return self

    def _mask_fields(self, value: Json, name: str = "") -> Json:
        if isinstance(value, dict):
            return {key: self._mask_fields(member, key) for key, member in value.items()}
        if isinstance(value, list):
            return [self._mask_fields(item) for item in value]
        if name.endswith("_json"):
            return self._masker.json(value)
        return self._masker.text(value) if name in _FREE_TEXT else value


def unseal(sealer: Sealer, sealed: str) -> tuple[list[str], Sequence[str]]:
    """The secrets that a row held, and its true columns. Raises MissingKey."""
    found, *columns = sealer.unseal(sealed).split("\0")
    return json.loads(found), columns
