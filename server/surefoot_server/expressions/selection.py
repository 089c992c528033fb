"""Picks out the data that an expression reads, so that JavaScript is given nothing else."""

from collections.abc import Iterable, Mapping
from functools import reduce

from surefoot_server.data import Json
from surefoot_server.expressions.lookup import NEEDS_JAVASCRIPT, is_key, loaded, member
from surefoot_server.expressions.protocol import Unreadable
from surefoot_server.expressions.values import Expression, Path, Route, Tree


def select(
    expression: Expression, names: Mapping[str, Json], faults: list[Exception]
) -> dict[str, Json]:
    """What the expression's routes lead to.

    A list or string of which only parts are read is stood in for by an object with those parts.
    A lookup that raises is added to `faults` and counts only if JavaScript reaches it, so
    `live ? secrets.A : secrets.B` needs just one of the two.
    """
    tree = expression.tree
    if tree is None:
        tree = tree_of(_resolved(route, names) for route in expression.routes)
    selected = {}
    for name, (_, branches) in tree.items():
        try:
            value = names[name]
        except KeyError:
            continue
        selected[name] = _parts(value, branches, faults) if branches else loaded(value)
    return selected


def tree_of(paths: Iterable[Path]) -> Tree:
    root: Tree = {}
    for path in paths:
        branches = root
        for key in path:
            known = branches.get(str(key))  # a[0] and a["0"] are the same member
            if known and not known[1]:
                break
            _, branches = known or branches.setdefault(str(key), (key, {}))
        else:
            branches.clear()
    return root


def _parts(value: Json, tree: Tree, faults: list[Exception]) -> Json:
    parts = {}
    for name, (key, branches) in tree.items():
        try:
            part = member(value, key)
            if part is not NEEDS_JAVASCRIPT:
                part = _parts(part, branches, faults) if branches else loaded(part)
        except Exception as fault:
            part = Unreadable(len(faults))
            faults.append(fault)
        if part is NEEDS_JAVASCRIPT:
            return loaded(value)
        parts[name] = part
    return parts


def _resolved(route: Route, names: Mapping[str, Json]) -> Path:
    """The route up to the first key that only JavaScript can tell."""
    path: list[str | int] = []
    for key in route:
        try:
            found: Json = reduce(member, key, names) if isinstance(key, tuple) else key
        except Exception:
            break  # The key's path is also a route of its own, which reports the fault.
        if not is_key(found):
            break
        path.append(found)
    return tuple(path)
