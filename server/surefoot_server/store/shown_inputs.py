"""The copy of a step's inputs that people read.

Each large member is stored apart, once for a run, since a loop may give one list to every
iteration. In the step's row a mark stands for it, between two characters that JSON cannot hold.
"""

import hashlib
import re

import msgspec

from surefoot_server import data
from surefoot_server.store.database import Reader

MOST_SHOWN = 256 * 1024
# Of a member's id in `stored_values`.
PREFIX = "shown-"
_LARGE = 2048
# As deep as a member of a request's body: `config`, `json`, and its name.
_LEVELS = 3
_MARK = re.compile("\x01([^ ]+) ([0-9]+)\x01")
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def split(root: str, text: str) -> tuple[str, dict[str, str]]:
    """What goes in the step's row, and the large members by their ids."""
    parts: dict[str, str] = {}

    def marked(text: str, levels: int) -> str:
        if len(text) <= _LARGE:
            return text
        if levels and (members := _few_members(text)):
            written = (
                f"{data.dump(name)}:{marked(str(member, 'utf-8'), levels - 1)}"
                for name, member in members.items()
            )
            return f"{{{','.join(written)}}}"
        part = text[:MOST_SHOWN]
        name = PREFIX + hashlib.sha256(f"{root} {part}".encode()).hexdigest()[:32]
        parts[name] = part
        return f"\x01{name} {len(text)}\x01"

    shown = marked(text, _LEVELS)
    if len(shown) + sum(map(len, parts.values())) > 4 * MOST_SHOWN:  # Most would never be seen.
        parts.clear()
        shown = marked(text, 0)
    return shown, parts


async def joined(reader: Reader, shown: str) -> str:
    """The JSON as it was, or its start as a text if it is too long."""
    text, *rest = _MARK.split(shown)
    length = len(text)
    for name, size, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        length += int(size) + len(after)
        if len(text) < MOST_SHOWN:
            found = await reader.fetch("SELECT value FROM stored_values WHERE id = ?", name)
            text += (found[0][0] if found else "null") + after
    if length > MOST_SHOWN and shown[0] != '"':  # Format 1 stored it cut.
        return data.dump(f"{text[:MOST_SHOWN]}… (cut, of {length:,} characters)")
    return text


def _few_members(text: str) -> dict[str, msgspec.Raw]:
    """Empty unless it is an object with few members. One with many is data, like a list."""
    try:
        members = _members(text)
    except msgspec.DecodeError:
        return {}
    return members if len(members) <= 32 else {}
