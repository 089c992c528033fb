"""Holds an executor's output to the limits. As a program, it does so from stdin to stdout."""

import gc
import sys

from surefoot_server import data
from surefoot_server.data import Json

# The exit status with which the program prints an error's code and, on the next line, its message.
UNUSABLE = 3


class Unusable(Exception):
    """Its arguments are the error's code and message."""


def parse(text: str) -> Json:
    try:
        return data.parse(text or "null")
    except data.TooLarge as error:
        raise Unusable("result_too_large", f"the output is too large: {error}") from None
    except data.InvalidData as error:
        raise Unusable("invalid_output", f"the executor's output is {error}") from None


def _main() -> int:
    gc.disable()
    try:
        answer, status = data.dump(parse(sys.stdin.buffer.read().decode())), 0
    except Unusable as error:
        answer, status = "\n".join(error.args), UNUSABLE
    sys.stdout.buffer.write(answer.encode())
    return status


if __name__ == "__main__":
    sys.exit(_main())
