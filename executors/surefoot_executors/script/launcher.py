"""The executor's end of the process that a script's workers are forked from.

A fork takes a few milliseconds, where starting Python and importing takes 40 to 100.
"""

import os
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

import surefoot
from surefoot_executors.script.files import Script

_CHILD = Path(__file__).parent / "child/__main__.py"
# Slow to import, and known to leave nothing that a fork must not share, such as a random seed.
_SHAREABLE = ("asyncio", "dataclasses", "logging", "pathlib", "subprocess", "typing")


def environment() -> dict[str, str]:
    """The executor's environment, less Surefoot's tokens, secrets and settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("SUREFOOT_")}


class Launcher:
    def __init__(self, python: Path, script: Script) -> None:
        self._python = python
        # An included file may have the name of a module that these import.
        self._imports = [name for name in _SHAREABLE if name in script.code and not script.include]
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def launch(self, folder: Path, descriptors: Sequence[int]) -> None:
        """Has a worker started on this output, channel and lifeline. Raises OSError.

        The lifeline closes when the worker is gone, and also if it never comes to be.
        """
        if self._running and self._running[0].poll() is not None:
            self.close()
        self._running = self._running or self._start(output=descriptors[0])
        socket.send_fds(self._running[1], [os.fsencode(folder)], descriptors)

    def close(self) -> None:
        if self._running:
            (process, requests), self._running = self._running, None
            requests.close()
            process.kill()
            process.wait()

    def _start(self, output: int) -> tuple[subprocess.Popen[bytes], socket.socket]:
        """If it cannot start, it says why on its first worker's `output`."""
        python, (ours, theirs) = self._python, socket.socketpair()
        ours.setblocking(False)
        try:
            # Not asyncio's subprocesses: uvloop forks, which is slow and unsafe beside gRPC.
            return subprocess.Popen(
                [python, "-P", _CHILD, surefoot.__path__[0], str(theirs.fileno()), *self._imports],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=environment()
                | {
                    "PATH": f"{python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
                    "PYTHONUNBUFFERED": "1",  # This unbuffers C's stdio as well.
                    "PYTHONIOENCODING": "utf-8:backslashreplace",
                },
            ), ours
        except OSError:
            ours.close()
            raise
        finally:
            theirs.close()
