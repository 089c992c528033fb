"""The parsed form of JSON that may hold expressions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Final, Literal, NamedTuple, TypeAlias

from surefoot_server.data import Json

Escape: TypeAlias = Literal["url", "html"]
Path: TypeAlias = tuple[str | int, ...]
# A path in which a key may be another path, as in `rows[index]`.
Route: TypeAlias = tuple[str | int | Path, ...]


class Unset(Enum):
    """JavaScript's `undefined`."""

    UNSET = "undefined"

    def __repr__(self) -> str:
        return "UNSET"


UNSET: Final = Unset.UNSET


class Access(NamedTuple):
    """One `.key` or `[key]`, or with `optional` one `?.key`."""

    key: "str | int | Chain"
    optional: bool


class Chain(NamedTuple):
    """A name and the accesses that follow it: all there is to most expressions."""

    name: str
    accesses: tuple[Access, ...]


@dataclass(frozen=True, slots=True)
class _Reader:
    # For each use of a name, JavaScript's globals included, as much of the path as is written out.
    reads: frozenset[Path] = field(default=frozenset(), kw_only=True, repr=False)

    @property
    def names(self) -> frozenset[str]:
        return frozenset(str(path[0]) for path in self.reads)


@dataclass(frozen=True, slots=True)
class Constant(_Reader):
    value: Json


@dataclass(frozen=True, slots=True)
class Expression(_Reader):
    source: str
    # Set when the expression is nothing but a path with every key written out.
    path: Path | None = field(repr=False)
    # Set when the expression can be worked out without JavaScript.
    chain: Chain | None = field(repr=False)
    # What JavaScript has to be sent.
    routes: tuple[Route, ...] = field(repr=False)
    # Where it stands in its value, which gives it random numbers of its own.
    position: Path = field(repr=False)


@dataclass(frozen=True, slots=True)
class Text(_Reader):
    parts: tuple[str | Expression, ...]
    escape: Escape | None = None


@dataclass(frozen=True, slots=True)
class ListOf(_Reader):
    items: tuple["Value", ...]


@dataclass(frozen=True, slots=True)
class ObjectOf(_Reader):
    items: Mapping[str, "Value"]


Value: TypeAlias = Constant | Expression | Text | ListOf | ObjectOf
