"""Reads a flow file, and the script files that it names, for publishing."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surefoot.errors import InvalidRequest
from surefoot.records import Problem

MAX_FILE_BYTES = 4 * 2**20
# Deeper than any flow that the server takes. The YAML parser's time grows with the depth squared.
_MAX_DEPTH = 2000


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise _refusal(path, f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise _refusal(path, f"{path} is larger than the limit of 4 MiB")
    return content


def script_files(source: bytes, folder: Path) -> dict[str, bytes]:
    """By path as written. What is malformed or missing is left for the server to report."""
    names: list[object] = []
    for script in _scripts(_parse(source)):
        include = script.get("include")
        names += [script.get("file"), *(include if isinstance(include, list) else ())]
    paths = {name: folder / name for name in names if isinstance(name, str)}
    return {name: read_file(path) for name, path in paths.items() if _is_file(path)}


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except PermissionError:
        return True  # Reading it says why it cannot be read.
    except OSError:
        return False


def _scripts(document: object) -> Iterator[dict[str, Any]]:
    """Each object under a `script` key, and those that `<<` merges into it."""
    unvisited, seen = [(document, False)], set()
    while unvisited:
        value, is_script = unvisited.pop()
        if not isinstance(value, dict | list) or (id(value), is_script) in seen:
            continue
        seen.add((id(value), is_script))
        if isinstance(value, list):
            unvisited += [(item, is_script) for item in value]
            continue
        if is_script:
            yield value
        unvisited += [(it, k == "script" or (is_script and k == "<<")) for k, it in value.items()]


def _parse(source: bytes) -> object:
    try:
        text = source.decode(json.detect_encoding(source))
        if "script" not in text:
            return None
        try:
            return json.loads(text, parse_int=str)
        except json.JSONDecodeError:
            return _parse_yaml(text)
    except (ValueError, RecursionError):
        return None


def _parse_yaml(text: str) -> object:
    """From events, since the fast loader overflows the C stack on a deeply nested file."""
    import yaml  # Most programs that use the client never need it.

    anchors: dict[str | None, object] = {}
    unclosed: list[tuple[str | None, list[object]]] = [(None, [])]
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                unclosed.append((event.anchor, []))
                if len(unclosed) > _MAX_DEPTH:
                    return None
                continue
            value: object
            if isinstance(event, yaml.ScalarEvent):
                value = anchors[event.anchor] = event.value
            elif isinstance(event, yaml.AliasEvent):
                value = anchors.get(event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, items = unclosed.pop()
                is_list = isinstance(event, yaml.SequenceEndEvent)
                value = anchors[anchor] = items if is_list else _members(items)
            else:
                continue
            unclosed[-1][1].append(value)
    except yaml.YAMLError:
        return None
    return unclosed[0][1]


def _members(items: list[object]) -> dict[str, object]:
    pairs = zip(items[::2], items[1::2], strict=True)
    return {key: value for key, value in pairs if isinstance(key, str)}


def _refusal(path: Path, message: str) -> InvalidRequest:
    return InvalidRequest(Problem(code="invalid_flow", message=message, file=str(path)))
