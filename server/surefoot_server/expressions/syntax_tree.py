"""An expression's syntax tree."""

from collections.abc import Iterator

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

_JAVASCRIPT = Language(tree_sitter_javascript.language())
# With these, code could catch the error of a refused write, or act otherwise in strict mode.
_NEEDS_FRESH_CONTEXT = frozenset(
    {"try", "async", "await", "import", "using", "class", "this", "function_declaration"}
    | {"generator_function", "generator_function_declaration"}
)


def parse(source: str) -> Node | None:
    """None for the few oddities that QuickJS accepts and this grammar does not."""
    code = f"({source}\n)".replace("\0", "\\0").encode("utf-8", "backslashreplace")
    root = Parser(_JAVASCRIPT).parse(code).root_node
    return None if root.has_error else root


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def can_share_context(root: Node) -> bool:
    """Whether, in a frozen context, it either throws or gives what a fresh one would."""
    return not any(
        node.type in _NEEDS_FRESH_CONTEXT
        or (node.type == "*" and node.parent and node.parent.type == "method_definition")
        or (node.type.endswith("identifier") and _may_be_arguments(text_of(node)))
        for node in _nodes(root)
    )


def _may_be_arguments(name: str) -> bool:
    return name == "arguments" or "\\" in name


def _nodes(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += node.children
