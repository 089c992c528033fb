"""Recognises plain paths such as `a.b?.[0]` and `rows[index]`, which need no JavaScript."""

import re

from surefoot_server.expressions.values import Access, Chain, Path, Route
from surefoot_server.expressions.words import RESERVED

_NAME = r"[A-Za-z_$][A-Za-z0-9_$]*+"
# A key whose text is its value: a small index, or a string without escapes.
_LITERAL = r"""0|[1-9][0-9]{0,8}|"[^"\\\r\n]*+"|'[^'\\\r\n]*+'"""
_ROOT = re.compile(_NAME)
_KEY = re.compile(_LITERAL)
_ACCESS = re.compile(
    rf"(?P<dot>\??\.)(?P<name>{_NAME})"
    rf"|(?P<optional>\?\.)?\[ *+(?:(?P<literal>{_LITERAL}) *+\]|(?={_NAME}))"
)
_END_OF_KEY = re.compile(r" *+\]")


def parse_chain(source: str) -> Chain | None:
    chain, end = _read_chain(source, 0, is_key=False)
    return chain if end == len(source) else None


def literal_key(source: str) -> str | int | None:
    if not _KEY.fullmatch(source):
        return None
    return int(source) if source.isdigit() else source[1:-1]


def routes_of(chain: Chain) -> list[Route]:
    """What the chain reads, followed by what its keys read."""
    keys = [_path_of(key) if isinstance(key, Chain) else key for key, _ in chain.accesses]
    return [(chain.name, *keys), *(key for key in keys if isinstance(key, tuple))]


def written_part(route: Route) -> Path:
    """The route up to the first key that has to be worked out."""
    path: list[str | int] = []
    for key in route:
        if isinstance(key, tuple):
            break
        path.append(key)
    return tuple(path)


def _path_of(chain: Chain) -> Path:
    return (chain.name, *(key for key, _ in chain.accesses if not isinstance(key, Chain)))


def _read_chain(source: str, at: int, *, is_key: bool) -> tuple[Chain | None, int]:
    root = _ROOT.match(source, at)
    if not root or root[0] in RESERVED:
        return None, at
    accesses, at = [], root.end()
    while access := _ACCESS.match(source, at):
        at = access.end()
        key: str | int | Chain | None = access["name"] or literal_key(access["literal"] or "")
        if key is None and not is_key:
            inner, at = _read_chain(source, at, is_key=True)
            if end := _END_OF_KEY.match(source, at):
                key, at = inner, end.end()
        if key is None:
            return None, at
        accesses.append(Access(key, "?." in (access["dot"], access["optional"])))
    return Chain(root[0], tuple(accesses)), at
