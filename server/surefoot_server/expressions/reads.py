"""Finds what an expression reads from outside itself."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from surefoot_server.expressions.chains import literal_key, written_part
from surefoot_server.expressions.syntax_tree import text_of
from surefoot_server.expressions.values import Path, Route
from surefoot_server.expressions.words import is_identifier

_NAMES = {"identifier", "shorthand_property_identifier"}
_ACCESSES = {"member_expression", "subscript_expression"}
_WRITES = {"assignment_expression", "augmented_assignment_expression", "update_expression"}
_DECLARED_FUNCTIONS = {"function_declaration", "generator_function_declaration"}
_PLAIN_FUNCTIONS = {"function_expression", "generator_function", *_DECLARED_FUNCTIONS}
_FUNCTIONS = {"arrow_function", "method_definition", "class_static_block", *_PLAIN_FUNCTIONS}
# For each node that holds a binding beside other things, the field that is the binding.
_BINDING_FIELDS = {
    "assignment_pattern": "left",
    "object_assignment_pattern": "left",
    "pair_pattern": "value",
    "variable_declarator": "name",
    "class_declaration": "name",
    **dict.fromkeys(_DECLARED_FUNCTIONS, "name"),
}


def find_routes(source: str, root: Node | None) -> list[Route]:
    """A route for each use of a name that the source, a valid expression, does not declare."""
    if root is None:  # Without a syntax tree, any word may be a name.
        return [(word,) for word in re.findall(r"[\w$]+", source) if is_identifier(word)]
    routes, writes = _walk(root)
    # A key is worth working out beforehand only if the expression cannot change it.
    used = set(routes)
    return [
        written_part(route) if writes or _has_open_key(route, used) else route for route in routes
    ]


def _has_open_key(route: Route, used: set[Route]) -> bool:
    """Whether something that holds one of the route's keys is itself handed to the expression."""
    keys = (key for key in route if isinstance(key, tuple))
    return any(key[:size] in used for key in keys for size in range(1, len(key)))


def _walk(root: Node) -> tuple[list[Route], bool]:
    routes: list[Route] = []
    writes = False
    pending = [(root, frozenset[str]())]
    while pending:
        node, local = pending.pop()
        if declared := set(_declared_by(node)):
            local |= declared
        writes = writes or node.type in _WRITES or node.type == "for_in_statement"
        children = node.named_children
        if node.type in _NAMES or node.type in _ACCESSES:
            route, children = _follow(node, local)
            if route:
                routes.append(route)
        elif node.type == "call_expression" and children[0].type in _ACCESSES:
            # A method is handed all of the value that it is called on.
            children = children[0].named_children + children[1:]
        pending.extend((child, local) for child in children)
    return routes, writes


def _follow(node: Node, local: frozenset[str]) -> tuple[Route, list[Node]]:
    """The route that a chain of accesses reads, if any, and the nodes in it still to be walked."""
    base, accesses = _unwind(node)
    inside = [index for access in accesses for index in access.children_by_field_name("index")]
    if base.type not in _NAMES:
        return (), [base, *inside]
    if text_of(base) in local:
        return (), inside
    route: list[str | int | Path] = [text_of(base)]
    for access in accesses:
        key = _written_key(access)
        found = _path_key(access, local) if key is None else key
        if found is None:
            break
        route.append(found)
    return tuple(route), inside


def _unwind(node: Node) -> tuple[Node, list[Node]]:
    accesses = []
    while node.type in _ACCESSES:
        accesses.append(node)
        [node] = node.children_by_field_name("object")
    return node, accesses[::-1]


def _written_key(access: Node) -> str | int | None:
    if name := access.child_by_field_name("property"):
        return None if "\\" in text_of(name) else text_of(name)
    [index] = access.children_by_field_name("index")
    return literal_key(text_of(index)) if index.type in ("string", "number") else None


def _path_key(access: Node, local: frozenset[str]) -> Path | None:
    base, accesses = _unwind(access.child_by_field_name("index") or access.children[-1])
    if base.type != "identifier" or text_of(base) in local:
        return None
    keys = [key for key in map(_written_key, accesses) if key is not None]
    return (text_of(base), *keys) if len(keys) == len(accesses) else None


def _declared_by(node: Node) -> Iterator[str]:
    """The names that are local to this node."""
    if node.type in _FUNCTIONS:
        yield from _bound_in(node, "parameter", "parameters")
        yield from _hoisted(node)
        if node.type != "arrow_function":
            yield "arguments"
    if node.type in _PLAIN_FUNCTIONS or node.type == "class":
        yield from _bound_in(node, "name")
    elif node.type == "catch_clause":
        yield from _bound_in(node, "parameter")
    elif node.type == "for_in_statement" and node.child_by_field_name("kind"):
        yield from _bound_in(node, "left")
    elif node.type in ("statement_block", "for_statement"):
        yield from _declarations(node)
    elif node.type == "switch_body":
        for case in node.named_children:
            yield from _declarations(case)


def _declarations(block: Node) -> Iterator[str]:
    for statement in block.named_children:
        if statement.type.endswith("_declaration"):
            yield from _bound(statement)


def _hoisted(function: Node) -> Iterator[str]:
    """The function's `var` names, which are local to all of it."""
    pending = function.children_by_field_name("body")
    while pending:
        node = pending.pop()
        if node.type == "variable_declaration":
            yield from _bound(node)
        elif node.type == "for_in_statement" and any(part.type == "var" for part in node.children):
            yield from _bound_in(node, "left")
        if node.type not in _FUNCTIONS:
            pending.extend(node.named_children)


def _bound_in(node: Node, *fields: str) -> Iterator[str]:
    for field in fields:
        for pattern in node.children_by_field_name(field):
            yield from _bound(pattern)


def _bound(pattern: Node) -> Iterator[str]:
    pending = [pattern]
    while pending:
        node = pending.pop()
        if node.type in ("identifier", "shorthand_property_identifier_pattern"):
            yield text_of(node)
        elif field := _BINDING_FIELDS.get(node.type):
            pending.extend(node.children_by_field_name(field))
        else:
            pending.extend(node.named_children)
