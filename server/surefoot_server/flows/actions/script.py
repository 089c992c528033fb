"""Script steps: their code and included files are read in and checked at publish."""

import base64
import posixpath
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import decode_source
from typing import Annotated, Any

from surefoot_server.data import Json
from surefoot_server.expressions import Constant
from surefoot_server.flows.actions.python_code import Outline, outline
from surefoot_server.flows.messages import listed, shortened
from surefoot_server.flows.model import Action, Declarations
from surefoot_server.flows.parsing.field_types import (
    Expects,
    Filled,
    Object,
    Python,
    Schema,
    optional,
)
from surefoot_server.flows.parsing.nodes import Node, plain
from surefoot_server.flows.source.documents import MAX_FLOW_BYTES
from surefoot_server.problems import Refused

_NOT_INTERPOLATED = "Code is never interpolated. Pass values to `main` through `with`."
_RELATIVE = "The path is that of a file, relative to the flow file."
_EXPRESSION = re.compile(r"\$\{\{\s*(inputs|vars|secrets|nodes|item)\b")
_NOT_PYTHON = (SyntaxError, ValueError, RecursionError, MemoryError)


class ScriptFile(Schema):
    file: Filled = optional("A Python file, relative to the flow file.")
    code: Annotated[Python, Expects("text")] = optional(
        "The code. With `file`, publishing fills it in."
    )
    include: Annotated[list[Filled], Expects("a list of paths")] = optional(
        "More files that the script imports or opens, relative to the flow file."
    )
    files: Object = optional("The content of the included files. Publishing fills it in.")


class Scripts:
    """Reads the script steps of one flow.

    Files are written into the flow's document, so that a version holds all that it runs.
    """

    def __init__(self, read_file: Callable[[str], bytes] | None) -> None:
        self._read_file = read_file
        self._size = 0

    def action(self, node: Node) -> Action:
        config: dict[str, Any] = {}
        if isinstance(node.data, str):
            config = {"code": node.data}
        elif isinstance(node.data, dict):
            config = self._read_files(node)
        else:
            node.expected("Python code", "Write the code here, or give `file: PATH`.")
        needed: tuple[str, ...] = ()
        if "code" in config and (script := _parse(node, config["code"], config.get("file"))):
            needed = script.required or ()
            if node.report.checking:
                self._check(node, script, config)
        return Action("script", Constant(config), Declarations(), frozenset(), frozenset(needed))

    def _read_files(self, node: Node) -> dict[str, Any]:
        fields = node.fields(ScriptFile)
        config = plain(fields, "code", "file")
        if not (node.has("file") or node.has("code")):
            node.refuse("`script` needs `file`", "Add `file: PATH`, or write `code:` in its place.")
        if list(config) == ["file"] and (code := self._load_code(node["file"])) is not None:
            node.data["code"] = code
            config = {"code": code, **config}
        if "include" in fields and (paths := fields["include"].items("a list of paths", "")):
            given = plain(fields, "files").get("files", {})
            files = {path.data: self._load_included(path, given) for path in paths}
            config["files"] = node.data["files"] = files
        elif "files" in fields:
            fields["files"].refuse("publishing fills in `files`", "List the paths under `include`.")
        return config

    def _load_code(self, path: Node) -> str | None:
        content = self._load(path)
        try:
            return None if content is None else decode_source(content)
        except (SyntaxError, ValueError):
            message = f"the script file `{shortened(path.data)}` is not UTF-8 text"
            path.refuse(message, "Save it as UTF-8.")
            return None

    def _load_included(self, path: Node, given: dict[str, Json]) -> Json:
        """Text, or `{base64}` for other bytes. Either way the script gets them unchanged."""
        if path.data in given:
            return given[path.data]
        if path.data.startswith("/"):
            path.refuse(f"`{shortened(path.data)}` is an absolute path", _RELATIVE)
            return ""
        content = self._load(path) or b""
        with suppress(UnicodeDecodeError):
            if b"\0" not in content:
                return content.decode()
        return {"base64": base64.b64encode(content).decode()}

    def _load(self, path: Node) -> bytes | None:
        name = f"the script file `{shortened(path.data)}`"
        try:
            if self._read_file is None:
                raise OSError("it did not come with the flow")
            content = self._read_file(path.data)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            path.refuse(f"{name} cannot be read: {reason}", _RELATIVE, missing_file=path.data)
            return None
        self._size += len(content)
        if self._size <= MAX_FLOW_BYTES:
            return content
        path.refuse(
            f"with {name}, the flow's script files pass the limit of 4 MiB",
            "Move shared code to a package, and declare it as a dependency.",
        )
        raise Refused(*path.report.problems)

    def _check(self, node: Node, script: Outline, config: dict[str, Any]) -> None:
        code, file = config["code"], config.get("file")
        name = _name(file)
        if _EXPRESSION.search(code):
            node.warn(f"the `${{{{ }}}}` in {name} stays as it is written", _NOT_INTERPOLATED)
        if script.required is None:
            is_path = not file and code.strip().endswith(".py")
            hint = "Define `def main():`."
            if is_path:
                hint = "For a file, write `script: {file: PATH}`."
            node.refuse(f"{name} has no `main` function", hint)
            return
        modules = {file or "": script, **_included_modules(config)}
        for path, module in modules.items():
            may_be_its_main = module is script or (module.defines_main and not script.defines_main)
            if module.calls_main_at and may_be_its_main:
                node.refuse(
                    f"line {module.calls_main_at} of {_name(path)} calls `main`, which Surefoot "
                    "calls as well, so its work would be done twice",
                    'Remove the call, or put it under `if __name__ == "__main__":`.',
                )
        if left_out := self._imported_but_left_out(modules, config):
            node.warn(
                f"{name} imports {listed(left_out, 'and')}, which will not be there when it runs",
                f"Add `include: [{', '.join(left_out)}]` beside `{'file' if file else 'code'}`"
                + ("." if isinstance(node.data, dict) else ", as in `script: {code: …, include}`."),
            )

    def _imported_but_left_out(
        self, modules: dict[str, Outline], config: dict[str, Any]
    ) -> list[str]:
        script = config.get("file", "")
        brought = set(map(posixpath.normpath, [script, *config.get("files", ())]))
        candidates = dict.fromkeys(
            path
            for importer, module in modules.items()
            for name in module.imports
            for path in _possible_paths(name, importer, script)
        )
        return [path for path in candidates if path not in brought and self._exists(path)]

    def _exists(self, path: str) -> bool:
        try:
            return self._read_file is not None and self._read_file(path) is not None
        except OSError:
            return False


def _name(file: str | None) -> str:
    return f"`{shortened(file)}`" if file else "the script"


def _parse(node: Node, code: str, file: str | None) -> Outline | None:
    try:
        return outline(code)
    except _NOT_PYTHON as error:
        line = getattr(error, "lineno", None)
        where = f"line {line} of {_name(file)}" if line else _name(file)
        hint = "Correct the code. In YAML, code of several lines starts with `script: |`."
        if "${{" in code:
            hint = _NOT_INTERPOLATED
        node.refuse(f"{where} is not valid Python: {getattr(error, 'msg', error)}", hint)
        return None


def _included_modules(config: dict[str, Any]) -> dict[str, Outline]:
    modules = {}
    for path, content in config.get("files", {}).items():
        if path.endswith(".py") and isinstance(content, str) and path != config.get("file"):
            with suppress(*_NOT_PYTHON):  # It may be data, or meant for another Python.
                modules[path] = outline(content.removeprefix("\ufeff"))
    return modules


def _possible_paths(name: str, importer: str, script: str) -> Iterator[str]:
    """The files that an import would load, from the script's folder or the flow's."""
    parts = name.lstrip(".").split(".")
    if dots := len(name) - len(name.lstrip(".")):
        folders = [posixpath.join(posixpath.dirname(importer), *[".."] * (dots - 1))]
    else:
        folders = [] if parts[0] in sys.stdlib_module_names else [posixpath.dirname(script), ""]
    for folder in folders:
        for count in range(1, len(parts) + 1):
            stem = posixpath.normpath(posixpath.join(folder, *parts[:count]))
            yield from (f"{stem}/__init__.py", f"{stem}.py")
