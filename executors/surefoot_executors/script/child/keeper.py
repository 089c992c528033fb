"""The parent of the runner, and of all that the runner leaves behind.

It runs none of the user's code, so it is always free to end them all. It does so when the runner
fails, or when the executor lets go of the lifeline. On the lifeline it writes the runner's exit
status, and it closes the lifeline when no descendant is left.
"""

import _thread
import ctypes
import os
import signal
import sys
import time
from contextlib import suppress

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_KILL_ROUND_SECONDS = 0.005


def fork_runner(folder: str, channel: int, lifeline: int) -> None:
    """Returns only in the runner."""
    # Orphans come to the keeper rather than to init, so a daemon cannot slip away.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    if runner := os.fork():
        os.close(channel)
        _keep(runner, lifeline)
        try:
            os.write(lifeline, b"\n")
        except OSError:  # The executor is dead, and cannot remove the script's files.
            import shutil

            shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)
    os.close(lifeline)
    os.set_inheritable(channel, False)
    os.setpgid(0, 0)
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def _keep(runner: int, lifeline: int) -> None:
    running = True

    def end_all_at_end_of_lifeline() -> None:
        with suppress(OSError):
            os.read(lifeline, 1)
        if running:  # Afterwards the number may be another process's.
            _kill(runner)
        while True:  # Each generation that dies hands its own children to the keeper.
            time.sleep(_KILL_ROUND_SECONDS)
            for child in _children():
                _kill(child)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    _thread.start_new_thread(end_all_at_end_of_lifeline, ())
    pid, status = os.wait()
    while pid != runner:
        pid, status = os.wait()
    running = False
    if status:
        _kill(-runner)
    with suppress(OSError):
        os.write(lifeline, b"%d" % os.waitstatus_to_exitcode(status))
    with suppress(ChildProcessError):
        while True:
            os.wait()


def _children() -> list[int]:
    if sys.platform != "linux":
        return []
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(name))
    return children


def _kill(pid: int) -> None:
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)
