"""A run as a whole: what lets it start, its handler, its end, and what a resume would repeat."""

from surefoot_server.engine.runs.admission import admit
from surefoot_server.engine.runs.ending import end_run
from surefoot_server.engine.runs.execution import run_flow
from surefoot_server.engine.runs.notices import while_telling
from surefoot_server.engine.runs.starting import label_text, labels_and_claim
from surefoot_server.engine.runs.undo_frames import capture
from surefoot_server.engine.runs.undoing import try_frame, undo_part, undo_try

__all__ = [
    "admit",
    "capture",
    "end_run",
    "label_text",
    "labels_and_claim",
    "run_flow",
    "try_frame",
    "undo_part",
    "undo_try",
    "while_telling",
]
