"""An environment for each PEP 723 block, installed once with uv."""

import asyncio
import fcntl
import hashlib
import json
import os
import re
import shutil
import sys
import tomllib
from contextlib import closing
from pathlib import Path
from typing import IO

import uv

from surefoot_executors.kit import Attempt, Failure
from surefoot_executors.script.files import Script
from surefoot_executors.script.launcher import Launcher
from surefoot_executors.script.worker import NeverStarted, Worker

_LOCK_POLL_SECONDS = 0.05
_NO_MEMORY_LIMIT = 2**31

# uv runs under a worker like any script, so it is logged, and ended, in the same way.
_RUN_UV = """
import os, subprocess, sys
def main(create, install, venv):
    # uv passes over a virtual environment's Python, so the one behind it has to come first.
    os.environ["PATH"] = os.path.join(sys.base_prefix, "bin") + os.pathsep + os.environ["PATH"]
    if not subprocess.call(create):
        return subprocess.call(install, env=os.environ | {"VIRTUAL_ENV": venv})
"""


async def python_for(code: str, attempt: Attempt) -> Path:
    """The interpreter that runs `code`: the executor's own, unless it has a PEP 723 block."""
    block = find_block(code)
    if block is None:
        return Path(sys.executable)
    key = hashlib.sha256(ascii((sys.base_prefix, sys.version, block)).encode()).hexdigest()
    folder = _cache() / key[:32]
    python, complete = folder / "venv/bin/python", folder / "complete"
    try:
        if not (complete.exists() and python.exists()):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (folder / "lock").open("w") as lock:
                await _take(lock)
                if not (complete.exists() and python.exists()):
                    complete.unlink(missing_ok=True)
                    await _install(block, folder, attempt)
                    complete.touch()
    except OSError as error:
        message = f"cannot install the script's dependencies: {error}"
        raise Failure("script_failed", message, retryable=True, effect="none") from None
    return python


def find_block(code: str) -> str | None:
    """The `# /// script` comment block. Spaces at the ends of its lines are forgiven."""
    lines = [line.rstrip() for line in re.split(r"\r\n?|\n", code.removeprefix("\ufeff"))]
    if "# /// script" not in lines:
        return None
    start = end = lines.index("# /// script")
    for number in range(start + 1, len(lines)):
        if not lines[number].startswith("#"):
            break
        if lines[number] == "# ///":
            end = number
    if end == start:
        message = "the script's `# /// script` block has no closing `# ///` line"
        raise Failure("script_failed", message, effect="none")
    return "\n".join(lines[start : end + 1]) + "\n"


def _python_request(block: str) -> str:
    """The executor's Python is first on uv's PATH, so it is chosen whenever it fits."""
    try:
        metadata = tomllib.loads("\n".join(line[2:] for line in block.split("\n")[1:-2]))
    except tomllib.TOMLDecodeError as error:
        message = f"the script's `# /// script` block is not valid TOML: {error}"
        raise Failure("script_failed", message, effect="none") from None
    required = metadata.get("requires-python")
    return f">=3.11,{required}" if required else sys.executable  # Workers need 3.11.


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "surefoot/scripts"


async def _take(lock: IO[str]) -> None:
    """Other executors may share the cache. Polling keeps the wait for them cancellable."""
    while True:
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            await asyncio.sleep(_LOCK_POLL_SECONDS)


async def _install(block: str, folder: Path, attempt: Attempt) -> None:
    shutil.rmtree(folder / "venv", ignore_errors=True)  # Left by an install that was cut short.
    declaration = folder / "dependencies.py"
    declaration.write_text(block, encoding="utf-8", errors="replace")
    venv, request = str(folder / "venv"), _python_request(block)
    program = [uv.find_uv_bin(), "--no-python-downloads", "--color", "never", "--no-progress"]
    python = ["--python", request, "--python-preference", "system"]
    # `sync` could make the environment too, but its error would not show that no Python fits.
    create = [*program, "venv", venv, "--no-project", "--quiet", *python]
    install = [*program, "sync", "--script", str(declaration), "--active", "--python", venv]
    arguments = {"create": create, "install": install, "venv": venv}
    said: list[str] = []

    def log(line: str, level: str) -> None:
        said.append(line.strip())
        attempt.log(line, level)

    script = Script(_RUN_UV, "install.py", _NO_MEMORY_LIMIT)
    with closing(Launcher(Path(sys.executable), script)) as launcher:
        worker = Worker(launcher, script)
        try:
            await worker.connect()
            reply = await worker.call(json.dumps(arguments), log)
        except (Failure, NeverStarted):
            reply = None
        finally:
            worker.end()
    attempt.raise_if_stopping()
    if reply != "output 0":
        cause = f"no environment with Python {request} was made: " if reply == "output null" else ""
        message = f"cannot install the script's dependencies: {cause}{' '.join(said[-20:])}"
        raise Failure("script_failed", message, retryable=True, effect="none")
