"""Tells a script that only computes from one that may touch its process.

Looking the process over costs more than a quick call does, so the first kind is spared it.
"""

import sys
from types import CodeType

# Nothing in these opens a file, starts a thread or changes a setting that cleanup puts back.
_PURE_MODULES = frozenset(
    {"__future__", "abc", "base64", "bisect", "collections", "collections.abc", "copy", "csv"}
    | {"dataclasses", "datetime", "enum", "fractions", "functools", "hashlib", "heapq", "hmac"}
    | {"html", "itertools", "json", "math", "operator", "re", "statistics", "string", "textwrap"}
    | {"time", "typing", "unicodedata", "urllib.parse", "uuid", "zoneinfo"}
)
_IMPURE_BUILTINS = frozenset(
    {"open", "exec", "eval", "exit", "quit", "breakpoint", "help", "globals", "locals", "vars"}
    | {"__import__", "__builtins__", "__globals__"}
)


class Purity:
    def __init__(self, code: CodeType) -> None:
        self._names = _names(code) - _PURE_MODULES
        self._has_impure_builtins = not _IMPURE_BUILTINS.isdisjoint(self._names)

    def holds(self) -> bool:
        """Ask after the call: by then, any name that it imported is that of a loaded module."""
        return not self._has_impure_builtins and sys.modules.keys().isdisjoint(self._names)


def _names(code: CodeType) -> set[str]:
    """Every global, attribute and module that the code mentions."""
    inner = (_names(it) for it in code.co_consts if isinstance(it, CodeType))
    return set(code.co_names).union(*inner)
