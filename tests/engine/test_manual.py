"""docs/errors.md lists the codes that the source has, and no others."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
_PACKAGES = ["server", "executors", "clients/python", "clients/cli", "clients/console"]
# Calls whose first argument is a code.
_MAKERS = re.compile(r"_?(refusal|problem|failure|error|unusable|unusableoutput|stop)", re.I)
# An executor's word for an attempt that was none, and the codes that are put together.
_NEVER_SHOWN = {"not_started"}
_COMPOSED = {"long_wait_in_loop", "long_wait_in_branch"}


def source_nodes():
    for package in _PACKAGES:
        for file in (ROOT / package).rglob("*.py"):
            yield from ast.walk(ast.parse(file.read_bytes()))


def code_in(node):
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [ast.Constant(str(code)), *_]):
            return code if _MAKERS.fullmatch(name) else None
        case ast.keyword(str(name), ast.Constant(str(code))) | ast.Assign(
            [ast.Name(name)], ast.Constant(str(code))
        ):
            return code if name.lower().endswith("code") else None
    return None


def test_the_page_and_the_source_have_the_same_codes():
    rows = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/errors.md").read_text(encoding="utf-8"))
    listed = set(re.findall(r"`(\w+)`", " ".join(rows)))
    nodes = list(source_nodes())
    made = {code for code in map(code_in, nodes) if code and re.fullmatch("[a-z_]+", code)}
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert {"run_timeout", "overloaded", "sql_failed", "invalid_test"} <= made
    assert made - listed == _NEVER_SHOWN
    assert listed - texts == _COMPOSED
