"""Script steps: their code is read in and checked at publish."""

import ast
import re
import symtable
import warnings
from collections.abc import Callable
from functools import lru_cache
from importlib.util import decode_source

from surefoot_server.expressions import Constant
from surefoot_server.flows.messages import shortened
from surefoot_server.flows.model import Action, Declarations
from surefoot_server.flows.parsing.field_types import Filled, Text, optional, required
from surefoot_server.flows.parsing.field_types import Schema as Shape
from surefoot_server.flows.parsing.nodes import Node as Part
from surefoot_server.flows.parsing.nodes import plain
from surefoot_server.flows.source.documents import MAX_FLOW_BYTES
from surefoot_server.problems import Refused

_NOT_INTERPOLATED = "Code is never interpolated. Pass values to `main` through `with`."
_EXPRESSION = re.compile(r"\$\{\{\s*(inputs|vars|secrets|nodes|item)\b")


class ScriptFile(Shape):
    file: Filled = required("A Python file, relative to the flow file.")
    code: Text = optional("The file's content. Publishing fills it in.")


class Scripts:
    """Reads the script steps of one flow."""

    def __init__(self, read_file: Callable[[str], bytes] | None) -> None:
        self._read_file = read_file
        self._size = 0

    def action(self, part: Part) -> Action:
        config = {}
        if isinstance(part.data, str):
            config = {"code": part.data}
        elif isinstance(part.data, dict):
            config = plain(part.fields(ScriptFile), "code", "file")
            if list(config) == ["file"] and (code := self._load(part["file"])) is not None:
                # Written into the flow's document, so that a version holds all that it runs.
                part.data["code"] = code
                config = {"code": code, **config}
        else:
            part.expected("Python code", "Write the code here, or give `file: PATH`.")
        needed = _check(part, config["code"], config.get("file")) if "code" in config else ()
        return Action("script", Constant(config), Declarations(), frozenset(), frozenset(needed))

    def _load(self, part: Part) -> str | None:
        name = f"the script file `{shortened(part.data)}`"
        try:
            if self._read_file is None:
                raise OSError("it did not come with the flow")
            content = self._read_file(part.data)
            self._size += len(content)
            if self._size <= MAX_FLOW_BYTES:
                return decode_source(content)
        except OSError as error:
            message = f"{name} cannot be read: {error.strerror or error}"
            part.refuse(message, "The path is relative to the flow file.", missing_file=part.data)
            return None
        except (SyntaxError, ValueError):
            part.refuse(f"{name} is not UTF-8 text", "Save it as UTF-8.")
            return None
        part.refuse(
            f"with {name}, the flow's script files pass the limit of 4 MiB",
            "Move shared code to a package, and declare it as a dependency.",
        )
        raise Refused(*part.report.problems)


def _check(part: Part, code: str, file: str | None) -> tuple[str, ...]:
    script = f"`{shortened(file)}`" if file else "the script"
    try:
        needed = _required_arguments(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        where = f"line {line} of {script}" if (line := getattr(error, "lineno", None)) else script
        hint = "Correct the code. In YAML, code of several lines starts with `script: |`."
        if "${{" in code:
            hint = _NOT_INTERPOLATED
        part.refuse(f"{where} is not valid Python: {getattr(error, 'msg', error)}", hint)
        return ()
    if _EXPRESSION.search(code):
        part.warn(f"the `${{{{ }}}}` in {script} stays as it is written", _NOT_INTERPOLATED)
    if needed is None:
        is_path = not file and code.strip().endswith(".py")
        hint = "For a file, write `script: {file: PATH}`." if is_path else "Define `def main():`."
        part.refuse(f"{script} has no `main` function", hint)
    return needed or ()


@lru_cache(maxsize=64)
def _required_arguments(code: str) -> tuple[str, ...] | None:
    """The parameters of `main` that surely have no default, or None if there is no `main`."""
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(code)
        compile(module, "script", "exec", dont_inherit=True)  # Finds `return` outside a function.
        table = symtable.symtable(code, "script", "exec")
    if "main" not in table.get_identifiers() or not table.lookup("main").is_local():
        imports_all = any(isinstance(it, ast.alias) and it.name == "*" for it in ast.walk(module))
        return () if imports_all else None
    functions = [
        node
        for node in module.body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == "main"
    ]
    rebound = any(
        isinstance(node, ast.Name) and node.id == "main" and isinstance(node.ctx, ast.Store)
        for node in ast.walk(module)
    )
    if not functions or functions[-1].decorator_list or rebound:
        return ()
    signature = functions[-1].args
    positional = signature.posonlyargs + signature.args
    needed = positional[: len(positional) - len(signature.defaults)] + [
        argument
        for argument, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
        if default is None
    ]
    return tuple(argument.arg for argument in needed)
