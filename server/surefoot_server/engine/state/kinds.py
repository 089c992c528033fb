"""What each kind of step has decided so far."""

from dataclasses import dataclass
from typing import TypeAlias

from surefoot_server.data import Json
from surefoot_server.engine.state.errors import Error
from surefoot_server.engine.state.record import Record
from surefoot_server.flows.model import Declarations


class ActionState(Record, tag="action"):
    # As of the latest attempt.
    declarations: Declarations | None = None
    # The latest attempt is listed for reconciliation.
    undecided: bool = False
    # The action did its work, so it is never repeated, but the step fails with this.
    unusable_output: Error | None = None
    # The step's `sensitive`, for an output that a person or a late result gives.
    sensitive: tuple[str, ...] = ()


class IfState(Record, tag="if"):
    took_then: bool | None = None


class ParallelState(Record, tag="parallel"):
    # A branch has failed, so the others start nothing more.
    halted: bool = False


class LoopState(Record, tag="loop"):
    # Names its iterations in the store.
    id: str = ""
    total: int | None = None
    at_once: int = 1
    # The large list that holds a copy of its items, if they were too much to keep in memory.
    items: str = ""
    counts: dict[str, int] = {}
    # The waves that need never be walked again: how many iterations, and what they add up to.
    done: int = 0
    done_counts: dict[str, int] = {}
    done_bytes: int = 0
    # Those that `tolerate` let pass.
    done_failures: int = 0
    done_tolerated: bool = False
    done_unknown: bool = False


class ApprovalAnswer(Record):
    rejected: bool = False
    by: str = ""
    comment: str = ""


class ApprovalState(Record, tag="approval"):
    deadline: float | None = None
    answer: ApprovalAnswer | None = None


class EventState(Record, tag="wait_for"):
    deadline: float | None = None


KindState: TypeAlias = (
    ActionState | IfState | ParallelState | LoopState | ApprovalState | EventState
)


ITEM_SHOWN = 200


@dataclass(slots=True)
class Iteration:
    index: int
    # The item's JSON, for people to read. Cut to `ITEM_SHOWN`, unless the iteration failed.
    item: str
    started_at: float
    status: str = "running"
    ended_at: float | None = None
    output: Json = None
