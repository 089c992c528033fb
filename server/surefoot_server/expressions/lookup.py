"""Follows plain paths in Python, with the outcome that JavaScript would have."""

from collections.abc import Mapping
from typing import Final

from surefoot.exact_json import Number
from surefoot_server.data import Json, LargeList
from surefoot_server.expressions.errors import failed, large_list_misused
from surefoot_server.expressions.values import UNSET, Chain
from surefoot_server.expressions.words import JS_GLOBALS, OBJECT_PROTOTYPE

# The answer when only JavaScript can tell, as for a method or a character of a string.
NEEDS_JAVASCRIPT: Final = object()


def follow(chain: Chain, names: Mapping[str, Json], source: str) -> Json:
    try:
        value = names[chain.name]
    except KeyError:
        if chain.name == "undefined" and not chain.accesses:
            return UNSET
        if chain.name in JS_GLOBALS:
            return NEEDS_JAVASCRIPT
        raise failed(source, f"failed: ReferenceError: {chain.name} is not defined") from None
    for key, optional in chain.accesses:
        is_absent = value is None or value is UNSET
        if is_absent and optional:
            return UNSET
        found = follow(key, names, source) if isinstance(key, Chain) else key
        if not is_key(found):
            return NEEDS_JAVASCRIPT
        if is_absent:
            holder = "null" if value is None else "undefined"
            raise failed(source, f"failed: TypeError: cannot read property '{found}' of {holder}")
        if type(value) is LargeList and found != "length":
            raise large_list_misused(source)
        value = member(value, found)
        if value is NEEDS_JAVASCRIPT:
            break
    return value


def is_key(value: Json) -> bool:
    return type(value) is str or type(value) is int


def member(holder: Json, key: str | int) -> Json:
    """`holder[key]`, or NEEDS_JAVASCRIPT."""
    if type(holder) is dict or isinstance(holder, Mapping):
        try:
            return holder[str(key)]
        except KeyError:
            return NEEDS_JAVASCRIPT if key in OBJECT_PROTOTYPE else UNSET
    if key == "length":
        if isinstance(holder, list):
            return len(holder)
        if isinstance(holder, LargeList):
            return holder.length
        if isinstance(holder, str):
            return _utf16_length(holder)
    elif isinstance(key, int) and isinstance(holder, list):
        return holder[key] if 0 <= key < len(holder) else UNSET
    return NEEDS_JAVASCRIPT


def loaded(value: Json) -> Json:
    """The value with lazy mappings read into dicts. A dict is plain data and is not searched."""
    if type(value) in _PLAIN or not isinstance(value, Mapping):
        return value
    return {key: loaded(item) for key, item in value.items() if item is not UNSET}


def _utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


# Checked first, because asking whether something is a Mapping is slow.
_PLAIN = frozenset({dict, list, str, int, float, Number, bool, type(None)})
