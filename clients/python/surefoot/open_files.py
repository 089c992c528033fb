"""The limit on a process's file descriptors."""

import resource
from contextlib import suppress


def raise_open_file_limit() -> int:
    """A thousand connections would pass the usual soft limit. Returns the limit now in force."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2**16)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
