"""Everything an executor needs but the work itself. See docs/writing-an-executor.md."""

from surefoot_executors.kit.attempt import Attempt
from surefoot_executors.kit.failure import Failure
from surefoot_executors.kit.kind import Kind
from surefoot_executors.kit.process import serve
from surefoot_executors.kit.rows import Rows
from surefoot_executors.kit.server import serving
from surefoot_executors.kit.settings import Settings
from surefoot_executors.kit.values import UnusableOutput, parse_json, to_json

__all__ = [
    "Attempt",
    "Failure",
    "Kind",
    "Rows",
    "Settings",
    "UnusableOutput",
    "parse_json",
    "serve",
    "serving",
    "to_json",
]
