"""The commands. Each is one function under `@command`, in one of these modules.

`--help` and shell completion load them all. So a module's top imports only what declares its
commands, and each function imports what it needs in order to run.
"""

from surefoot_cli.app import surefoot
from surefoot_cli.commands import access, flows, history, lifecycle, repair, runs, server, testing  # noqa: F401

__all__ = ["surefoot"]
