"""Tells whether an error came from a lack of file descriptors."""

import errno
import os


def lacks_descriptors(error: BaseException) -> bool:
    """Resolvers, drivers and loaders hide the errno, so this also tries to open a file itself."""
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as refusal:
        error = refusal
    return isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE)
