"""The run settings. Each is a layer around a step's work, and sees only what comes out of it."""

from surefoot_server.engine.layers.after_success import after_success
from surefoot_server.engine.layers.cache import cache
from surefoot_server.engine.layers.continue_on_error import continue_on_error
from surefoot_server.engine.layers.on_error import on_error
from surefoot_server.engine.layers.retry import retry
from surefoot_server.engine.layers.skip_if import skip_if
from surefoot_server.engine.layers.success import record_success
from surefoot_server.engine.layers.total_timeout import total_timeout
from surefoot_server.engine.layers.undo import arm, new_key
from surefoot_server.engine.walk import Layer

# From the inside out, each with the settings that bring it in. None is for every step.
LAYERS: tuple[tuple[Layer, set[str] | None], ...] = (
    (retry, None),  # Around one attempt, which is under `timeout`.
    (total_timeout, {"total_timeout"}),
    (arm, {"undo"}),
    (cache, {"cache"}),
    (record_success, None),
    (after_success, {"set", "stop_if", "wait_after"}),
    (skip_if, {"skip_if"}),
    (continue_on_error, {"continue_on_error"}),
    (on_error, {"on_error"}),
    (new_key, {"undo"}),
)

__all__ = ["LAYERS"]
