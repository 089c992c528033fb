"""Finds from the syntax tree how much data an expression can be given and still surely be quick.

It works out upper bounds on the size of every value and on the work done, in the units of
`transfer.measure`. Anything that is not listed here counts as unbounded: loops, recursion,
`repeat`, a call of a function that is not named outright, and so on.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tree_sitter import Node

from surefoot_server.expressions.syntax_tree import text_of
from surefoot_server.expressions.transfer import NODE, SMALL

_MOST_WORK = 8_000_000  # A unit is about one character copied or compared.
_MOST_SOURCE = 2000
_DATA_SIZES = (SMALL, SMALL // 4, SMALL // 16, SMALL // 64)


def _each(factor: int, names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), factor)


# By how much the result can be larger than the receiver and the arguments together. With 0, it is
# a number, a flag or a date.
_FUNCTIONS = (
    _each(0, "Number Boolean parseInt parseFloat isNaN isFinite Date.now Date.parse Array.isArray")
    | _each(0, "Number.isInteger Number.isFinite Number.isNaN Object.hasOwn Math.random Math.abs")
    | _each(0, "Math.min Math.max Math.round Math.floor Math.ceil Math.trunc Math.sign Math.pow")
    | _each(0, "Math.sqrt Math.log Math.log10 Math.log2 Math.exp")
    | _each(2, "String BigInt btoa atob decodeURI decodeURIComponent")
    | _each(9, "JSON.stringify encodeURI encodeURIComponent")
    | _each(4 * NODE, "JSON.parse Object.keys Object.values Object.entries")
)
_METHODS = (
    _each(0, "startsWith endsWith charAt charCodeAt hasOwnProperty getTime toISOString getUTCDay")
    | _each(0, "getUTCFullYear getUTCMonth getUTCDate getUTCHours getUTCMinutes")
    | _each(1, "at slice substring trim trimStart trimEnd concat flat toReversed")
    | _each(3, "toLowerCase toUpperCase")
    | _each(4, "toFixed toPrecision")
)
_SEARCHES = {"includes", "indexOf", "lastIndexOf", "split", "match", "replace", "replaceAll"}
_ITERATIONS = {"map", "flatMap", "filter", "find", "findLast", "findIndex", "some", "every"}
_SCALARS = {"true", "false", "null", "undefined"}
_FLAG_OPERATORS = {"==", "===", "!=", "!==", "<", "<=", ">", ">=", "in", "instanceof"}
# JavaScript calls these by itself. Given a method of lists, it would trust any `length`.
_HOOKS = {"__proto__", "toString", "valueOf", "toJSON"}
_REPEATED_GROUP_OR_BACKREFERENCE = re.compile(r"\)[*+{]|\\[1-9k]")


class _Unbounded(Exception):
    pass


class _Bound(NamedTuple):
    size: int
    # If it is a list: how many items it has, and the size of one.
    items: int
    item: int


_Scope = Mapping[str, _Bound | None]


def _of_size(size: int) -> _Bound:
    return _Bound(size, size // NODE, size)


def quick_data_size(root: Node) -> int:
    """-1 if no data is small enough."""
    if root.end_byte > _MOST_SOURCE:
        return -1
    for size in _DATA_SIZES:
        try:
            _Estimate(size).check(root.named_children[0].named_children[0])
        except (_Unbounded, RecursionError):
            continue
        return size
    return -1


class _Estimate:
    def __init__(self, data_size: int) -> None:
        self._data = _of_size(data_size)
        self._work = 0
        self._repeats = 1
        self._keys: set[str] = set()
        self._called = set(_HOOKS)

    def check(self, node: Node) -> None:
        self._charge(self._bound(node, {}).size)
        if self._keys & self._called:  # An object could bring its own idea of that method.
            raise _Unbounded

    def _charge(self, work: int) -> None:
        self._work += self._repeats * work
        if self._work > _MOST_WORK:
            raise _Unbounded

    def _built(self, size: int) -> _Bound:
        self._charge(size)
        return _of_size(size)

    def _total(self, nodes: list[Node], scope: _Scope) -> int:
        return sum(self._bound(node, scope).size for node in nodes)

    def _bound(self, node: Node, scope: _Scope) -> _Bound:
        self._charge(NODE)
        parts = _parts(node)
        match node.type:
            case "identifier" | "shorthand_property_identifier":
                if node.type != "identifier":
                    self._keys.add(text_of(node))
                if (bound := scope.get(text_of(node), self._data)) is None:
                    raise _Unbounded
                return bound
            case kind if kind in _SCALARS:
                return _of_size(NODE)
            case "number" | "string" | "string_fragment" | "escape_sequence":
                return _of_size(NODE + len(text_of(node)))
            case "parenthesized_expression" | "template_substitution":
                return self._bound(parts[0], scope)
            case "member_expression" | "subscript_expression":
                if node.type == "subscript_expression":
                    self._charge(self._bound(parts[-1], scope).size)
                return _of_size(self._bound(parts[0], scope).size)
            case "unary_expression" if node.children[0].type != "delete":
                return self._built(self._total(parts, scope))
            case "ternary_expression":
                self._bound(parts[0], scope)
                return _either(*(self._bound(part, scope) for part in parts[1:]))
            case "binary_expression":
                return self._operation(node, scope)
            case "array" | "object" | "template_string":
                return self._built(NODE * len(node.children) + self._total(parts, scope))
            case "pair" if parts[0].type in ("property_identifier", "string", "number"):
                if "\\" in (key := text_of(parts[0])):
                    raise _Unbounded
                self._keys.add(key.strip("'\""))
                return _of_size(len(key) + self._bound(parts[1], scope).size)
            case "spread_element":  # Each character of a string becomes a member.
                return self._built(2 * NODE * self._total(parts, scope))
            case "new_expression" if _global_name(parts[0], scope) == "Date":
                arguments = _parts(parts[1]) if parts[1:] else []
                # More than one would be read in the time zone of this process.
                if len(arguments) <= 1 and not _has_spread(arguments):
                    self._charge(NODE * self._total(arguments, scope))
                    return _of_size(2 * NODE)
            case "call_expression" if parts[-1].type == "arguments":
                return self._call(parts[0], _parts(parts[-1]), scope)
        raise _Unbounded

    def _operation(self, node: Node, scope: _Scope) -> _Bound:
        [operator] = node.children_by_field_name("operator")
        first, second = _parts(node)
        left, right = self._bound(first, scope), self._bound(second, scope)
        if operator.type in ("&&", "||", "??"):
            return _either(left, right)
        if operator.type in ("**", "<<", ">>") and not text_of(second).isdigit():
            raise _Unbounded  # With two BigInts, the result can have any size.
        if operator.type in ("*", "/", "%"):
            self._charge(((left.size + right.size) // NODE) ** 2)  # They may be BigInts.
        both = self._built(left.size + right.size)
        return _of_size(NODE) if operator.type in _FLAG_OPERATORS else both

    def _call(self, callee: Node, arguments: list[Node], scope: _Scope) -> _Bound:
        name = _global_name(callee, scope)
        if name in _FUNCTIONS:
            if name.startswith("JSON.") and (len(arguments) != 1 or _has_spread(arguments)):
                raise _Unbounded
            return self._grown(_FUNCTIONS[name], self._total(arguments, scope))
        if callee.type != "member_expression":
            raise _Unbounded
        holder, member = _parts(callee)
        self._called.add(method := text_of(member))
        if method == "test" and holder.type == "regex":
            self._charge(_matching_work(holder, self._total(arguments, scope)))
            return _of_size(NODE)
        receiver = self._bound(holder, scope)
        if method in _METHODS:
            return self._grown(_METHODS[method], receiver.size + self._total(arguments, scope))
        if method == "join":
            return self._built(receiver.size + receiver.items * self._total(arguments, scope))
        if method in _SEARCHES and arguments and not _has_spread(arguments):
            return self._search(method, receiver.size, arguments, scope)
        if method == "reduce" and len(arguments) == 2:
            return self._sum(receiver, arguments[0], self._bound(arguments[1], scope), scope)
        if method in _ITERATIONS and len(arguments) == 1:
            each = self._for_each(receiver, arguments[0], scope).size
            if method in ("map", "flatMap"):
                mapped = self._built(NODE + receiver.items * each)
                return _Bound(mapped.size, receiver.items, each) if method == "map" else mapped
            if method.startswith("find"):
                return _of_size(receiver.item)
            return receiver if method == "filter" else _of_size(NODE)
        raise _Unbounded

    def _grown(self, factor: int, size: int) -> _Bound:
        self._charge(size)
        return self._built(NODE + factor * size)

    def _search(self, method: str, size: int, arguments: list[Node], scope: _Scope) -> _Bound:
        sought, *rest = arguments
        pieces = 1
        if sought.type == "regex":
            self._charge(_matching_work(sought, size))
            pieces += text_of(sought).count("(")
        elif method == "match":  # It would read text as a pattern.
            raise _Unbounded
        else:
            self._charge(size * self._bound(sought, scope).size)
        others = self._total(rest, scope)
        if method in ("split", "match"):
            return self._built(pieces * size * (size if pieces > 1 else 2 * NODE))
        if not method.startswith("replace"):
            return _of_size(NODE)
        if len(rest) != 1 or rest[0].type != "string" or re.search(r"[$\\]", text_of(rest[0])):
            raise _Unbounded  # It could be a function, or `$'`, which copies the text.
        return self._built(size * (others - NODE))

    def _sum(self, receiver: _Bound, function: Node, first: _Bound, scope: _Scope) -> _Bound:
        """Only `(total, item) => total + …`. Other uses of the total could double it each time."""
        names, body = _arrow(function)
        operators = [it.type for it in body.children_by_field_name("operator")]
        if operators != ["+"] or [text_of(_parts(body)[0])] != names[:1]:
            raise _Unbounded
        each = self._repeated(receiver, names[1:], _parts(body)[1], {**scope, names[0]: None})
        return self._built(first.size + receiver.items * each.size)

    def _for_each(self, receiver: _Bound, function: Node, scope: _Scope) -> _Bound:
        if _global_name(function, scope) in ("Boolean", "Number", "String"):
            self._charge(receiver.size)
            return _of_size(receiver.item)
        return self._repeated(receiver, *_arrow(function), scope)

    def _repeated(self, receiver: _Bound, names: list[str], body: Node, scope: _Scope) -> _Bound:
        given = [_of_size(receiver.item), _of_size(NODE), *[receiver] * len(names)]
        outer = self._repeats
        self._repeats *= max(1, receiver.items)
        each = self._bound(body, {**scope, **dict(zip(names, given, strict=False))})
        self._repeats = outer
        return each


def _parts(node: Node) -> list[Node]:
    return [it for it in node.named_children if it.type not in ("comment", "optional_chain")]


def _either(*bounds: _Bound) -> _Bound:
    return _Bound(*map(max, *bounds))


def _has_spread(arguments: list[Node]) -> bool:
    return any(argument.type == "spread_element" for argument in arguments)


def _global_name(node: Node, scope: _Scope) -> str:
    """Such as `Math.max`. Data may hide that name, but data cannot be called."""
    text = text_of(node)
    return "" if text.partition(".")[0] in scope else text


def _arrow(function: Node) -> tuple[list[str], Node]:
    if function.type != "arrow_function":
        raise _Unbounded
    head, body = _parts(function)
    parameters = [head] if head.type == "identifier" else _parts(head)
    if any(parameter.type != "identifier" for parameter in parameters):
        raise _Unbounded
    return list(map(text_of, parameters)), body


def _matching_work(regex: Node, size: int) -> int:
    """A match can start anywhere, and each choice in the pattern multiplies the ways to go on."""
    pattern = text_of(regex)
    if _REPEATED_GROUP_OR_BACKREFERENCE.search(pattern):
        raise _Unbounded
    lengths, branches = sum(map(pattern.count, "*+{")), sum(map(pattern.count, "?|"))
    return int(len(pattern) * size ** (1 + lengths) << branches)
