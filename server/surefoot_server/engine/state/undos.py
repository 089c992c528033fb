"""Undos. A step's `undo` is armed by its success, and may run long after its walk has gone."""

from dataclasses import dataclass

from surefoot_server.data import Json
from surefoot_server.engine.state.record import Record


class UndoState(Record):
    """Of a step that has an `undo`."""

    # How often a success at this path had been undone when it began, in any try.
    generation: int = 0
    # How often a success of this record has been.
    times: int = 0
    armed: bool = False
    begun: bool = False
    undone: bool = False
    undone_at: float | None = None


@dataclass(frozen=True, slots=True)
class ArmedUndo:
    # Rises with each success of a top-level run, on the same scale as steps' positions.
    turn: int
    path: str
    tries: str
    # What the step saw, as far as its undo reads it.
    seen: Json
    result: Json
