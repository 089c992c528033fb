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
# Paths merged: by a key's text, the key and what is read below it. With nothing below, all is.
Tree: TypeAlias = dict[str, tuple[str | int, "Tree"]]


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
    names: frozenset[str] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        names = frozenset(str(path[0]) for path in self.reads) if self.reads else self.reads
        object.__setattr__(self, "names", names)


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
    # The routes merged, unless one has a key that is worked out.
    tree: Tree | None = field(default=None, repr=False, compare=False)
    can_share_context: bool = field(default=False, repr=False)
    # The most data, by `transfer.measure`, on which it is sure to be quick, or -1.
    quick_data_size: int = field(default=-1, repr=False)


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
