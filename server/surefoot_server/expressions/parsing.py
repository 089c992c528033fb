"""Turns JSON that may hold `${{ }}` into a `Value`."""

from collections.abc import Iterable
from functools import lru_cache

from surefoot_server.data import MAX_DEPTH, Json
from surefoot_server.expressions.chains import parse_chain, routes_of, written_part
from surefoot_server.expressions.delimiters import OPEN, split
from surefoot_server.expressions.errors import ExpressionSyntaxError, quote
from surefoot_server.expressions.selection import tree_of
from surefoot_server.expressions.transfer import SMALL
from surefoot_server.expressions.values import (
    Chain,
    Constant,
    Escape,
    Expression,
    ListOf,
    ObjectOf,
    Path,
    Route,
    Text,
    Value,
)

MAX_SOURCE_LENGTH = 65_536


def parse_value(data: Json, escape: Escape | None = None) -> Value:
    """`escape` says how expressions inside text are kept from becoming more than text."""
    return _value(data, escape, ())


def parse_condition(source: str) -> Expression:
    """Reads an expression that is written bare or inside one `${{ }}`."""
    source = source.strip()
    if not source.startswith(OPEN):
        return _expression(source, ())
    pieces = list(split(source))
    if len(pieces) > 1:
        raise ExpressionSyntaxError(
            f"{quote(source)} is not one expression: write the condition without ${{{{ }}}}"
        )
    return _expression(pieces[0][0], ())


def _value(data: Json, escape: Escape | None, at: Path) -> Value:
    if isinstance(data, str) and OPEN in data:
        try:
            return _text(data, escape, at)
        except ExpressionSyntaxError as error:
            raise ExpressionSyntaxError(error.message, at) from None
    if isinstance(data, list | dict) and len(at) >= MAX_DEPTH:
        raise ExpressionSyntaxError(f"the value is nested more than {MAX_DEPTH} levels deep", at)
    if isinstance(data, list):
        items = [_value(item, escape, (*at, index)) for index, item in enumerate(data)]
        if not _all_constant(items):
            return ListOf(tuple(items), reads=_reads(items))
    elif isinstance(data, dict):
        members = {key: _value(item, escape, (*at, key)) for key, item in data.items()}
        if not _all_constant(members.values()):
            return ObjectOf(members, reads=_reads(members.values()))
    return Constant(data)


def _text(text: str, escape: Escape | None, at: Path) -> Expression | Text:
    parts = tuple(
        _expression(piece, (*at, index)) if is_source else piece
        for index, (piece, is_source) in enumerate(split(text))
    )
    expressions = [part for part in parts if isinstance(part, Expression)]
    if len(parts) == 1 and escape != "html":  # Standing alone does not make data into markup.
        return expressions[0]
    return Text(parts, escape, reads=_reads(expressions))


def _expression(source: str, position: Path) -> Expression:
    source = source.strip()
    if not source:
        raise ExpressionSyntaxError("the expression is empty")
    if len(source) > MAX_SOURCE_LENGTH:
        raise ExpressionSyntaxError(
            f"{quote(source)} is longer than {MAX_SOURCE_LENGTH:,} characters: use a script step"
        )
    chain, routes, can_share, quick_size = _analyse(source)
    paths = tuple(map(written_part, routes))
    path = paths[0] if chain and routes[0] == paths[0] else None
    tree = tree_of(paths) if paths == routes else None
    return Expression(
        source, path, chain, routes, position, tree, can_share, quick_size, reads=frozenset(paths)
    )


@lru_cache(maxsize=1024)
def _analyse(source: str) -> tuple[Chain | None, tuple[Route, ...], bool, int]:
    if chain := parse_chain(source):
        return chain, tuple(routes_of(chain)), True, SMALL
    # Loading these takes longer than running a small flow that has only plain paths.
    from surefoot_server.expressions import cost, reads, syntax, syntax_tree

    syntax.check_syntax(source)
    root = syntax_tree.parse(source)
    routes = tuple(dict.fromkeys(reads.find_routes(source, root)))
    if root is None or not syntax_tree.can_share_context(root):
        return None, routes, False, -1
    return None, routes, True, cost.quick_data_size(root)


def _all_constant(values: Iterable[Value]) -> bool:
    return all(isinstance(value, Constant) for value in values)


def _reads(values: Iterable[Value]) -> frozenset[Path]:
    return frozenset(path for value in values for path in value.reads)
