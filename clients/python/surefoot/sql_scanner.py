"""Splits SQL into tokens, so that a `:name` parameter is told from a colon in quotes or comments.

The orchestrator checks a step's parameters with it, and the `sql` executor binds them.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

_COMMENT_MARK = re.compile(r"/\*|\*/")
_BLOCK_COMMENT = r"/\*.*?(?:\*/|\Z)"


class Token(NamedTuple):
    kind: str  # `word`, `symbol`, `parameter`, `text` (a string) or `name` (a quoted identifier).
    text: str
    start: int


class Dialect:
    """Regular expressions for what holds no parameter. One left open runs to the end."""

    def __init__(self, *, comment: str, text: str, name: str, nests_comments: bool = False) -> None:
        self.nests_comments = nests_comments
        self._pattern = (
            rf"(?P<comment>{comment})|(?P<text>{text})|(?P<name>{name})"
            r"|(?P<parameter>(?<![:\w]):[^\W\d]\w*)|(?P<word>\w[\w$]*)|(?P<symbol>::|[<>=!]+|\S)"
        )

    @cached_property
    def token(self) -> re.Pattern[str]:
        return re.compile(self._pattern, re.DOTALL)


def _quoted(quote: str, *, backslash_escapes: bool = False) -> str:
    inside = rf"[^{quote}\\]+|\\." if backslash_escapes else f"[^{quote}]+"
    return f"{quote}(?:{inside}|{quote * 2})*+{quote}?"


def _mysql(*, backslash_escapes: bool) -> Dialect:
    strings = [_quoted(quote, backslash_escapes=backslash_escapes) for quote in "'\""]
    return Dialect(
        comment=rf"(?:--(?!\S)|#)[^\n]*|(?!/\*M?!){_BLOCK_COMMENT}",
        text="|".join([*strings, _BLOCK_COMMENT]),  # The server runs what is in `/*! */`.
        name=_quoted("`"),
    )


SQLITE = Dialect(
    comment=rf"--[^\n]*|{_BLOCK_COMMENT}",
    text=_quoted("'"),
    name="|".join([_quoted('"'), _quoted("`"), r"\[[^\]]*\]?"]),
)
POSTGRES = Dialect(
    comment=r"--[^\n\r]*|/\*",
    text="|".join(
        [
            "[eE]" + _quoted("'", backslash_escapes=True),
            _quoted("'"),
            r"(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)",
        ]
    ),
    name=_quoted('"'),
    nests_comments=True,
)
MYSQL = _mysql(backslash_escapes=True)
MYSQL_NO_BACKSLASH_ESCAPES = _mysql(backslash_escapes=False)


def scan(source: str, dialect: Dialect) -> Iterator[Token]:
    """Every token but the comments."""
    position = 0
    while found := dialect.token.search(source, position):
        position = found.end()
        if found.lastgroup != "comment":
            yield Token(str(found.lastgroup), found[0], found.start())
        elif dialect.nests_comments and found[0] == "/*":
            position = _end_of_nested_comment(source, position)


def certain_parameters(source: str) -> set[str]:
    """The names that are parameters whichever database the statement turns out to be for."""
    if ":" not in source:
        return set()
    readings = (scan(source, dialect) for dialect in (SQLITE, POSTGRES, MYSQL))
    names = [{it.text[1:] for it in tokens if it.kind == "parameter"} for tokens in readings]
    return set.intersection(*names)


def _end_of_nested_comment(source: str, position: int) -> int:
    depth = 1
    for mark in _COMMENT_MARK.finditer(source, position):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return len(source)
