"""What can be put in a run's inbox. Only the run's owner acts on it."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from surefoot_server.data import Json
from surefoot_server.engine.state.attempts import Verdict
from surefoot_server.engine.state.kinds import ApprovalAnswer
from surefoot_server.engine.state.record import Record


class AuditEntry(Record):
    """Who asked for a change. It is stored in the commit that makes the change."""

    time: float
    # The name of a token.
    by: str
    action: str
    flow: str = ""
    run: str = ""
    details: dict[str, Json] = {}


class RequestKey(NamedTuple):
    """An idempotency key: a request that comes again with it is not carried out again."""

    # Empty for a request that cannot be known again.
    id: str
    # Of the request's content. The same id on other content is refused.
    digest: str = ""
    # To be recorded if the request is carried out.
    audit: AuditEntry | None = None


class Cancel(Record, tag="cancel"):
    run: str
    # Skips the undos that have not begun.
    no_undo: bool = False


class Resume(Record, tag="resume"):
    run: str
    # If given, the run must still be at the failure that ended it then.
    ended_at: float | None = None
    # Even though the run was replayed.
    again: bool = False
    # The rest is as in `ResumeRunRequest`. A dry run is answered with its plan.
    version: int | None = None
    rerun: list[str] = []
    outputs: dict[str, str] = {}
    forget: list[str] = []
    dry_run: bool = False

    @property
    def repairs(self) -> bool:
        return self.version is not None or bool(self.rerun or self.outputs or self.forget)


class Replay(Record, tag="replay"):
    run: str
    # 0 stands for the latest, or for the same draft.
    version: int = 0
    again: bool = False


class Approve(Record, tag="approve"):
    run: str
    path: str
    answer: ApprovalAnswer
    # If given, the answer is for this try of the step and no other.
    tries: str | None = None
    # If given, it is for the asking at which the step's record had this `resumes`.
    resumes: int | None = None


class Reconcile(Record, tag="reconcile"):
    run: str
    path: str
    attempt: int
    verdict: Verdict
    output_json: str = "null"
    note: str = ""
    tries: str | None = None


class PermitChanged(Record, tag="permit"):
    holder: str


# Each is answered: with a refusal, or with the id of the run that it changed or made.
Command: TypeAlias = Cancel | Resume | Replay | Approve | Reconcile


@dataclass(frozen=True, slots=True)
class Envelope:
    id: int
    root: str
    # None if this version cannot read it.
    message: Command | PermitChanged | None
    # The id of the request that waits for the answer to a command.
    request: str = ""
    audit: AuditEntry | None = None
