"""What each layer around a step has decided so far."""

from dataclasses import dataclass
from typing import Literal

from surefoot_server.data import Json
from surefoot_server.engine.state.record import Record
from surefoot_server.engine.state.undos import UndoState


class SuccessState(Record):
    """The step has succeeded, which is final."""

    cached: bool = False
    # `set`, `stop_if` and `wait_after` have been worked out.
    evaluated: bool = False
    stops: Literal["success", "skipped", "error"] | None = None
    wait_until: float | None = None


class LayerStates(Record):
    """From the outside in."""

    undo: UndoState | None = None
    # It has been undone, or a step inside it has, so a resume comes back to it.
    redo: bool = False
    # A person has had it, or a step inside it, run again, so the cache must not answer for it.
    repaired: bool = False
    # How often it was that step itself, which gets a new `step.key` each time.
    reruns: int = 0
    # Its `wait_after` was over before a repair came back to it.
    waited: bool = False
    # After a repair: the loop whose finished iterations must still have the same items.
    earlier_loop: str = ""
    in_error_path: bool = False
    # `skip_if` was false.
    not_skipped: bool = False
    success: SuccessState | None = None
    cache_key: str = ""
    # Of `total_timeout`.
    deadline: float | None = None


@dataclass(slots=True)
class CacheEntry:
    key: str
    # The top-level run that made it, which holds any large part of the output.
    root: str
    expires_at: float
    output: Json
    # The working folder that the output may depend on, if any.
    folder: str = ""
    # The output refers to large lists or stored values.
    has_references: bool = False
