"""One pass over a run: where it is, what it can see from there, and how it waits."""

from surefoot_server.engine.walk.active_run import ActiveRun
from surefoot_server.engine.walk.cancellation import Cancellation, Level
from surefoot_server.engine.walk.context import Layer, StepContext, Work
from surefoot_server.engine.walk.exits import FINAL_CODES, Exit, Failure, Interrupted, Stopped
from surefoot_server.engine.walk.frame import Frame, LazyMapping, with_try
from surefoot_server.engine.walk.ids import new_id, new_run_id
from surefoot_server.engine.walk.keys import key_text, quoted, shown_key, step_key
from surefoot_server.engine.walk.missing_inputs import missing_input
from surefoot_server.engine.walk.permits import acquire, enqueue, release, release_all
from surefoot_server.engine.walk.sensitive import TOO_MANY, conceal
from surefoot_server.engine.walk.walk import Host, Walk

__all__ = [
    "FINAL_CODES",
    "TOO_MANY",
    "ActiveRun",
    "Cancellation",
    "Exit",
    "Failure",
    "Frame",
    "Host",
    "Interrupted",
    "Layer",
    "LazyMapping",
    "Level",
    "StepContext",
    "Stopped",
    "Walk",
    "Work",
    "acquire",
    "conceal",
    "enqueue",
    "key_text",
    "missing_input",
    "new_id",
    "new_run_id",
    "quoted",
    "release",
    "release_all",
    "shown_key",
    "step_key",
    "with_try",
]
