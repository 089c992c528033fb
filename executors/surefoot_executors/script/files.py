"""A worker's own copy of the script and of its included files, in a temporary folder."""

import os
import re
import shutil
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from surefoot_executors.script.child.own_files import NAME

_CODING = re.compile(r"\A((?:.*\n)??[ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+")

# A process that multiprocessing or joblib starts imports this, to unpickle the script's functions.
_ALIAS = """\
import runpy, sys

if getattr(sys.modules["__main__"], "__file__", None) == {path!r}:
    sys.modules[__name__] = sys.modules["__main__"]
else:
    globals().update(runpy.run_path({path!r}, run_name=__name__))
"""


class Script(NamedTuple):
    code: str
    file: str
    memory_mib: int
    # Each path, relative to the flow file, with its content.
    include: tuple[tuple[str, bytes], ...] = ()


class Files:
    def __init__(self, script: Script) -> None:
        """Raises OSError."""
        self.root = Path(tempfile.mkdtemp(prefix="surefoot-script-")).resolve()
        # The code is text by now, whichever encoding its first lines declare.
        code = _CODING.sub(r"\1utf-8", script.code.removeprefix("\ufeff"))
        contents = {_relative(name): content for name, content in script.include}
        contents[_relative(script.file)] = code.encode(errors="surrogatepass")
        # Stands for the flow's folder, and lies so deep that no path climbs out of the root.
        self.folder = self.root.joinpath(*["flow"] * max(it.parts.count("..") for it in contents))
        self.script = self._place(_relative(script.file))
        contents[Path(f"{NAME}.py")] = _ALIAS.format(path=str(self.script)).encode()
        try:
            for name, content in contents.items():
                path = self._place(name)
                # Made now, so that Python's caching of bytecode counts as no change.
                (path.parent / "__pycache__").mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            self._times = self._backdate()
        except (OSError, ValueError) as error:
            self.remove()
            raise OSError(f"cannot write the script's files: {error}") from None

    def are_changed(self) -> bool:
        try:
            return [it.st_mtime_ns for it in map(os.stat, self._times)] != [*self._times.values()]
        except OSError:
            return True

    def written(self) -> list[str]:
        """The files that the script has added or changed."""
        return [
            os.path.relpath(path, self.folder)
            for path in self._paths()
            if path.is_file() and path.stat().st_mtime_ns != self._times.get(str(path))
        ]

    def remove(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)

    def _place(self, name: Path) -> Path:
        return Path(os.path.normpath(self.folder / name))

    def _paths(self) -> list[Path]:
        inside = self.root.rglob("*")
        return [self.root, *(it for it in inside if "__pycache__" not in it.parts[-2:])]

    def _backdate(self) -> dict[str, int]:
        """File times are coarse, so a change made at once might otherwise not show."""
        earlier, paths = time.time() - 10, self._paths()
        for path in paths:
            os.utime(path, (earlier, earlier))
        return {str(path): path.stat().st_mtime_ns for path in paths}


def _relative(name: str) -> Path:
    return Path(os.path.normpath(name.lstrip("/")))
