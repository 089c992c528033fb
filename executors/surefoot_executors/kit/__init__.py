"""Everything an executor needs but the work itself. See docs/writing-an-executor.md."""

from surefoot_executors.kit.attempt import Attempt
from surefoot_executors.kit.descriptors import lacks_descriptors
from surefoot_executors.kit.failure import Failure, NotStarted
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
    "NotStarted",
    "Rows",
    "Settings",
    "UnusableOutput",
    "lacks_descriptors",
    "parse_json",
    "serve",
    "serving",
    "to_json",
]
