"""Why a step or a run failed."""

from typing import Literal, TypeAlias

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.state.record import Record

# How far a failure goes, as `on_error` says.
Reach: TypeAlias = Literal["propagate", "other_branches", "stop"]


class Error(Record):
    code: str
    message: str
    step_id: str | None = None
    step_name: str | None = None
    attempt: int = 0
    details_json: str = "{}"
    # The record of the step where it arose.
    path: str = ""
    tries: str = ""
    # The setting that could not be worked out, if the step's own work is not what failed.
    setting: str = ""

    def __post_init__(self) -> None:
        self.code, self.message = data.printable(self.code), data.printable(self.message)

    @property
    def details(self) -> Json:
        return data.load(self.details_json)

    def as_data(self) -> Json:
        """The error as expressions see it."""
        return {
            "code": self.code,
            "message": self.message,
            "stepId": self.step_id,
            "stepName": self.step_name,
            "attempt": self.attempt,
            "details": self.details,
        }
