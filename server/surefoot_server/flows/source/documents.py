"""A YAML or JSON file as plain data that remembers its lines."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from surefoot_server.data import Json
from surefoot_server.flows.source.errors import Location, Unreadable
from surefoot_server.flows.source.json_text import read_json
from surefoot_server.problems import Problem, Refused

MAX_FLOW_BYTES = 4 * 2**20


@dataclass(frozen=True, slots=True)
class Document:
    data: Json
    # The line of what is at a location, or else of the nearest thing around it.
    line: Callable[[Location], int | None]


def read_document(
    content: bytes | str,
    file: str | None = None,
    code: str = "invalid_flow",
    max_bytes: int = MAX_FLOW_BYTES,
) -> Document:
    """Reads a file's content. A refusal carries `code`."""
    try:
        text = _decode(content, max_bytes)
        try:
            return Document(*read_json(text))
        except json.JSONDecodeError as error:
            # Read as YAML, a slip such as `None` in a JSON file would quietly become text.
            if file and file.lower().endswith(".json"):
                raise Unreadable(
                    f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}",
                    _json_hint(text),
                    error.lineno,
                ) from None
        from surefoot_server.flows.source.yaml_text import read_yaml  # Slow to load.

        return Document(*read_yaml(text, max_bytes))
    except Unreadable as fault:
        raise Refused(Problem(code, fault.message, fault.hint, file, fault.line)) from None


def _json_hint(text: str) -> str:
    if not text.strip():
        return "The file is empty."
    if text.lstrip().startswith("```"):
        return "Remove the lines of ``` around the text."
    return "JSON needs double quotes, and allows no comments and no trailing commas."


def _decode(content: bytes | str, max_bytes: int) -> str:
    raw = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    if len(raw) > max_bytes:
        raise Unreadable(
            f"the file is larger than the limit of {max_bytes / 2**20:g} MiB",
            "Split it up, or have a step fetch the bulky data.",
        )
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise Unreadable(
            "the file is not UTF-8 or UTF-16 text", "Save it as UTF-8.", line
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
