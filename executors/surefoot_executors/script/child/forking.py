"""Forks a process for each worker that the executor asks for. It runs none of the user's code."""

import _socket  # `socket` loads modules whose names an included file may have, such as `selectors`.
import gc
import os
import signal

_LONGEST_PATH = 4096
_THREE_DESCRIPTORS = _socket.CMSG_SPACE(3 * 4)


def fork_on_request(descriptor: int) -> tuple[str, int, int]:
    """Returns only in a fork, with its folder, its channel and its lifeline."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # So that none has to be waited for.
    _print_to(os.open(os.devnull, os.O_WRONLY))
    gc.freeze()  # A collection would write to every page that the forks share.
    requests = _socket.socket(fileno=descriptor)
    while True:
        folder, passed, _, _ = requests.recvmsg(_LONGEST_PATH, _THREE_DESCRIPTORS)
        if not folder:  # The executor has gone.
            os._exit(0)
        output, channel, lifeline = memoryview(passed[0][2]).cast("i")
        try:
            if not os.fork():
                break
        except OSError as error:
            os.write(output, f"{error}\n".encode())
        for each in (output, channel, lifeline):
            os.close(each)
    requests.close()
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _print_to(output)
    return os.fsdecode(folder), channel, lifeline


def _print_to(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.close(descriptor)
