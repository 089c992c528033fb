"""YAML text to data.

libyaml parses, and its events are put together here: that gives scalars their YAML 1.2 meaning,
keeps lines, and stops at a limit before any work is spent past it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from surefoot_server.data import Json
from surefoot_server.flows.messages import shortened
from surefoot_server.flows.source import yaml_mistakes as mistakes
from surefoot_server.flows.source.errors import (
    MAX_NESTING,
    Location,
    Unreadable,
    duplicate_key,
    number,
    too_deep,
)

_WORDS: dict[str, Json] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"[-+]?((\.[0-9]+|[0-9]++(\.[0-9]*+)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))|\.(nan|NaN|NAN)"
    r"|0o[0-7]+|0x[0-9a-fA-F]+"
)
# Control characters, and three that libyaml would take for line breaks.
_INVISIBLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
# Text copied from a web page has no-break spaces where YAML needs plain ones.
_NO_BREAK = re.compile(r" *(-|[\w-]+:)?\u00a0")
_TEXT_TAG = "tag:yaml.org,2002:str"


class _Node(NamedTuple):
    data: Json
    # The scalar as written, which is what it means as a key. None for a list or an object.
    text: str | None
    size: int
    depth: int


@dataclass(slots=True)
class _Open:
    """A list or an object whose end has not come yet."""

    data: Json
    anchor: str | None
    line: int
    size_before: int
    depth: int = 0
    key: str | None = None
    key_end: Any = None
    merging: bool = False
    lines: dict[str | int, int] = field(default_factory=dict)


def read_yaml(text: str, max_bytes: int) -> tuple[Json, Callable[[Location], int | None]]:
    if found := _INVISIBLE.search(text):
        raise Unreadable(
            f"the file holds the invisible character U+{ord(found[0]):04X}",
            f"Remove it, or write it as \\u{ord(found[0]):04x} inside double quotes.",
            text.count("\n", 0, found.start()) + 1,
        )
    builder = _Builder(text.split("\n"), max_bytes)
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        raise mistakes.explain(error, builder.source) from None
    mistakes.check_anchors(builder.unused_anchors)
    data, lines, first_line = builder.data, builder.lines, builder.first_line

    def line(location: Location) -> int | None:
        value, nearest = data, first_line
        for key in location:
            if key not in lines.get(id(value), ()):
                break
            value, nearest = value[key], lines[id(value)][key]
        return nearest

    return data, line


class _Builder:
    def __init__(self, source: list[str], max_bytes: int) -> None:
        self.source = source
        self.data: Json = None
        self.first_line: int | None = None
        # By the identity of each list and object, so an alias leads to the lines of its anchor.
        self.lines: dict[int, dict[str | int, int]] = {}
        # The line of each anchor on a scalar that no alias has named yet.
        self.unused_anchors: dict[str, int] = {}
        self._max_bytes = max_bytes
        self._size = 0
        self._open: list[_Open] = []
        self._anchors: dict[str, _Node] = {}

    def take(self, event: Any) -> None:
        line = event.start_mark.line + 1
        if getattr(event, "tag", None) not in (None, _TEXT_TAG):
            raise Unreadable(
                "YAML reads a value that starts with `!` as a tag", mistakes.QUOTE_IT, line
            )
        if isinstance(event, yaml.ScalarEvent):
            self._scalar(event, line)
        elif isinstance(event, yaml.CollectionStartEvent):
            data: Json = {} if isinstance(event, yaml.MappingStartEvent) else []
            self._open.append(_Open(data, event.anchor, line, self._size))
            self._grow(1, 0, line)
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self._open.pop()
            self.lines[id(done.data)] = done.lines
            node = _Node(done.data, None, self._size - done.size_before, done.depth + 1)
            self._add(node, done.anchor, done.line)
        elif isinstance(event, yaml.AliasEvent):
            self._alias(str(event.anchor), line)

    def _scalar(self, event: Any, line: int) -> None:
        text = data = event.value
        plain = not event.style and not event.tag
        if plain and _NO_BREAK.match(text):
            raise Unreadable("the line has a no-break space", "Type a plain space there.", line)
        parent = self._open[-1] if self._open else None
        if parent and parent.key is None and isinstance(parent.data, dict):
            parent.merging = plain and text == "<<"
            parent.key_end = event.end_mark
        else:
            if parent and parent.key_end and plain and not text and not self._is_in_key():
                mistakes.check_colon(str(parent.key), parent.key_end, self.source)
            mistakes.check_value(event, self.source, (around.key for around in self._open))
            data = _resolve(text, line) if plain else text
        if event.anchor:
            self.unused_anchors[event.anchor] = line
        size = len(text.encode()) + 1
        self._grow(size, 0, line)
        self._add(_Node(data, text, size, 0), event.anchor, line)

    def _alias(self, name: str, line: int) -> None:
        if name not in self._anchors:
            raise Unreadable(
                f"`*{shortened(name)}` is an alias, and no finished value above has that anchor",
                "Define the anchor first, outside itself. If this is text, put it in quotes.",
                line,
            )
        node = self._anchors[name]
        self.unused_anchors.pop(name, None)
        self._grow(node.size, node.depth, line)
        self._add(node, None, line)

    def _grow(self, size: int, depth: int, line: int) -> None:
        self._size += size
        if len(self._open) + depth > MAX_NESTING:
            raise too_deep(line)
        if self._size > self._max_bytes:
            raise Unreadable(
                "with its aliases expanded, the file is larger than the limit of "
                f"{self._max_bytes / 2**20:g} MiB",
                "Repeat less through aliases.",
                line,
            )

    def _add(self, node: _Node, anchor: str | None, line: int) -> None:
        if anchor:
            self._anchors[anchor] = node
        if not self._open:
            self._add_document(node, line)
            return
        parent = self._open[-1]
        parent.depth = max(parent.depth, node.depth)
        if isinstance(parent.data, list):
            parent.lines[len(parent.data)] = line
            parent.data.append(node.data)
        elif parent.key is None:
            _add_key(parent, node.text, line)
        else:
            if parent.merging:
                _merge(parent.data, node.data, line)
            else:
                parent.data[parent.key] = node.data
            parent.key, parent.key_end, parent.merging = None, None, False

    def _is_in_key(self) -> bool:
        return any(isinstance(each.data, dict) and each.key is None for each in self._open)

    def _add_document(self, node: _Node, line: int) -> None:
        if node.text == "":
            return  # A stray `---` makes an empty document.
        if self.first_line is not None:
            raise Unreadable(
                "the file holds more than one YAML document",
                "Remove the `---` above this line, or give each document a file of its own.",
                line,
            )
        self.data, self.first_line = node.data, line


def _add_key(parent: _Open, key: str | None, line: int) -> None:
    if key is None:
        raise Unreadable(
            "YAML reads a list or an object here, where a key should be",
            "An expression is written `${{ … }}`. Put other text with `{{` in quotes.",
            line,
        )
    if key in parent.lines:
        raise duplicate_key(key, line, parent.lines[key])
    parent.key = key
    if not parent.merging:
        parent.lines[key] = line


def _merge(target: dict[str, Json], sources: Json, line: int) -> None:
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise Unreadable("`<<` merges only objects", "Give it the alias of an object.", line)
        for key, value in source.items():
            target.setdefault(key, value)


def _resolve(text: str, line: int) -> Json:
    """What an unquoted value means."""
    if text in _WORDS:
        return _WORDS[text]
    if not _NUMBER.fullmatch(text):
        return text
    mistakes.check_number(text, line)
    return number(text, line)
