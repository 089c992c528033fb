"""Which runs are in memory, and all that reaches a run from outside its walk."""

from surefoot_server.engine.scheduling.commands import Commands
from surefoot_server.engine.scheduling.damage import fail_unwritable_runs
from surefoot_server.engine.scheduling.inbox import Inbox
from surefoot_server.engine.scheduling.interruption import list_lost_attempts
from surefoot_server.engine.scheduling.new_runs import NewRuns, RunRequest
from surefoot_server.engine.scheduling.scheduler import MOST_WALKS, Scheduler
from surefoot_server.engine.scheduling.timers import keep_time

__all__ = [
    "MOST_WALKS",
    "Commands",
    "Inbox",
    "NewRuns",
    "RunRequest",
    "Scheduler",
    "fail_unwritable_runs",
    "keep_time",
    "list_lost_attempts",
]
