"""The script and its included files, as modules that last for one call and as files to open."""

from __future__ import annotations

import builtins
import io
import os
import sys
from _weakref import ref
from importlib.machinery import FileFinder, SourceFileLoader
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Its own name is not `__main__`, since the code under that guard would call `main` a second time.
NAME = "__script__"
# Pickle, multiprocessing and others look for the program under the other two.
_NAMES = (NAME, "__main__", "__mp_main__")


class OwnFiles:
    def __init__(
        self, folder: str, path: str, include: list[str], on_import: Callable[[], None]
    ) -> None:
        self._path = path
        self._loaded: list[str] = []
        folders = list(dict.fromkeys([path.rpartition(os.sep)[0], folder]))
        if not include:  # At the end, so that a lone `email.py` hides no module of that name.
            sys.path += folders
            return
        sys.path[:0] = folders
        self._watch_imports(
            os.path.commonpath([folder, path, *_inside(folder, include)]), on_import
        )
        copies = dict(zip(_inside(".", include), _inside(folder, include), strict=True))
        builtins.open = io.open = _Open(copies)
        _refuse_changes(set(copies))

    def new_namespace(self) -> dict[str, Any]:
        module = ModuleType(NAME)
        module.__file__ = self._path
        module.__dict__["__builtins__"] = builtins
        for name in _NAMES:
            sys.modules[name] = module
        self._loaded += _NAMES
        return module.__dict__

    def unload(self) -> list[Callable[[], object]]:
        """Forgets the modules. Gives weak references that die with their global variables."""
        markers: list[Callable[[], object]] = []
        while self._loaded:
            name = self._loaded.pop()
            if module := sys.modules.pop(name, None):
                # A function keeps the variables alive and not the module. A dict takes no weakref.
                markers.append(ref(vars(module).setdefault("__unloaded__", set())))
                package, _, attribute = name.rpartition(".")
                if package in sys.modules and package not in self._loaded:
                    vars(sys.modules[package]).pop(attribute, None)
        return markers

    def _watch_imports(self, root: str, on_import: Callable[[], None]) -> None:
        loaded = self._loaded

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                on_import()
                loaded.append(module.__name__)
                super().exec_module(module)

        def find(path: str) -> FileFinder:
            if not path.startswith(root):
                raise ImportError(path)
            return FileFinder(path, (Loader, [".py"]))

        sys.path_hooks.insert(0, find)


def _inside(folder: str, names: list[str]) -> list[str]:
    return [os.path.abspath(f"{folder}/{name}") for name in names]  # noqa: PTH100


def _refuse_changes(included: set[str]) -> None:
    """What goes round `open` would change the working folder's file, which may be the source."""

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            names = arguments[:1]
        elif event == "os.rename" and arguments[2:] == (-1, -1):  # Not relative to a descriptor.
            names = arguments[:2]
        elif event == "os.truncate" or (event == "os.remove" and arguments[1] == -1):
            names = arguments[:1]
        else:
            return
        for name in (os.fsdecode(it) for it in names if not isinstance(it, int)):
            if os.path.abspath(name) in included:  # noqa: PTH100
                raise PermissionError(f"{name!r} is an included file, which cannot be changed")

    sys.addaudithook(check)


class _Open:
    """An `open` that finds an included file as if the script ran in the flow's folder.

    It is no function, because a class that holds `open` would make a method of that.
    """

    def __init__(self, copies: dict[str, str]) -> None:
        self._open = io.open
        self._copies = copies

    def __call__(self, file: Any, *arguments: Any, **named: Any) -> Any:
        if isinstance(file, (str, os.PathLike)):
            file = self._copies.get(os.path.abspath(file), file)  # noqa: PTH100
        return self._open(file, *arguments, **named)
