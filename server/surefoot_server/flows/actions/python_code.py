"""What can be told of a script from its text alone."""

import ast
import symtable
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Outline(NamedTuple):
    # The parameters of `main` that surely have no default, or None if there is no `main`.
    required: tuple[str, ...] | None
    defines_main: bool
    # The line at which loading the code calls `main`.
    calls_main_at: int | None
    # Dotted names, which start with a dot if relative. `from a import b` gives `a` and `a.b`.
    imports: tuple[str, ...]


@lru_cache(maxsize=64)
def outline(code: str) -> Outline:
    """Raises what `compile` does."""
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(code)
        compile(module, "script", "exec", dont_inherit=True)  # Finds `return` outside a function.
        table = symtable.symtable(code, "script", "exec")
    functions = {node.name: node for node in module.body if isinstance(node, _Function)}
    required: tuple[str, ...] | None = None
    if "main" in table.get_identifiers() and table.lookup("main").is_local():
        required = _required_arguments(module, functions.get("main"))
    elif any(isinstance(it, ast.alias) and it.name == "*" for it in ast.walk(module)):
        required = ()
    imports = tuple(dict.fromkeys(_imports(module)))
    return Outline(required, "main" in functions, _call_of_main(module, functions), imports)


def _required_arguments(module: ast.Module, main: _Function | None) -> tuple[str, ...]:
    rebound = any(
        isinstance(node, ast.Name) and node.id == "main" and isinstance(node.ctx, ast.Store)
        for node in ast.walk(module)
    )
    if main is None or main.decorator_list or rebound:
        return ()
    signature = main.args
    positional = signature.posonlyargs + signature.args
    needed = positional[: len(positional) - len(signature.defaults)] + [
        argument
        for argument, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
        if default is None
    ]
    return tuple(argument.arg for argument in needed)


def _call_of_main(module: ast.Module, functions: dict[str, _Function]) -> int | None:
    """Follows calls through the script's own functions, as in `run()` that calls `main()`."""
    unvisited = dict(functions)
    for name, line in sorted(_calls(module.body), key=lambda call: call[1]):
        reached = [name]
        while reached:
            if (called := reached.pop()) == "main":
                return line
            if function := unvisited.pop(called, None):
                own = {it.arg for it in ast.walk(function.args) if isinstance(it, ast.arg)}
                reached += [inner for inner, _ in _calls(function.body) if inner not in own]
    return None


def _calls(body: list[ast.stmt]) -> Iterator[tuple[str, int]]:
    """The names that running these statements may call, unless a test of `__name__` guards them."""
    unvisited: list[ast.AST] = list(body)
    while unvisited:
        node = unvisited.pop()
        if isinstance(node, _Function | ast.Lambda):
            continue
        if isinstance(node, ast.If | ast.IfExp) and _reads_module_name(node.test):
            continue
        if isinstance(node, ast.BoolOp) and _reads_module_name(node.values[0]):
            continue
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            yield node.func.id, node.lineno
        unvisited += ast.iter_child_nodes(node)


def _reads_module_name(test: ast.expr) -> bool:
    return any(isinstance(node, ast.Name) and node.id == "__name__" for node in ast.walk(test))


def _imports(module: ast.Module) -> Iterator[str]:
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            dots = "." * node.level
            package = f"{dots}{node.module}." if node.module else dots
            if node.module:
                yield package.removesuffix(".")
            yield from (package + alias.name for alias in node.names if alias.name != "*")
