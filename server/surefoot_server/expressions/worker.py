"""The worker process: answers requests on the socket that is its standard input.

It ends when the socket closes, which it does however the parent ends.
"""

import gc
import pickle
import signal
import socket
import sys
from contextlib import suppress

from surefoot_server.expressions.interpreter import Interpreter
from surefoot_server.expressions.protocol import LENGTH, Request, frame


def serve(channel: socket.socket) -> None:
    # The time limit rests on this signal, and a parent can hand it down ignored or blocked.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    gc.disable()  # JSON has no cycles, and searching large data for them is slow.
    requests = channel.makefile("rb")
    channel.sendall(frame(b"ready"))
    interpreter = Interpreter()
    while True:
        interpreter.prepare()
        header = requests.read(LENGTH.size)
        if len(header) < LENGTH.size:
            return
        request = Request(*pickle.loads(requests.read(*LENGTH.unpack(header))))
        channel.sendall(frame(interpreter.answer(request)))


if __name__ == "__main__":
    with suppress(ConnectionError, EOFError, pickle.UnpicklingError):  # the parent went away
        serve(socket.socket(fileno=sys.stdin.fileno()))
