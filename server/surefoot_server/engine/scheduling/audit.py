"""Recording who gave a command: in the audit trail, and in the run's own log."""

from msgspec.structs import replace

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.ports import RunState
from surefoot_server.engine.state import (
    Approve,
    AuditEntry,
    Command,
    LogEntry,
    Replay,
    Resume,
    RunRecord,
)

_DONE = {
    "cancel": "Cancelled",
    "resume": "Resumed",
    "replay": "Replayed",
    "approve": "Approved",
    "reject": "Rejected",
    "reconcile": "Reconciled",
}


def versions_of(run: RunRecord) -> dict[str, Json]:
    """As the API names them. The store numbers a draft below 0."""
    versions: dict[str, Json] = {"version" if run.version > 0 else "draft": abs(run.version)}
    for name, number in run.subflow_versions.items():
        group = "subflow_versions" if number > 0 else "subflow_drafts"
        versions.setdefault(group, {})[name] = abs(number)
    return versions


def record_command(
    state: RunState,
    command: Command,
    asked: AuditEntry,
    answer: str,
    now: float,
    versions_before: dict[str, Json],
) -> None:
    root, details = state.root, dict(asked.details)
    is_rejection = isinstance(command, Approve) and command.answer.rejected
    entry = AuditEntry(
        now, asked.by, "reject" if is_rejection else asked.action, root.flow, root.id
    )
    if command.run != root.id:
        details["subflow_run"] = command.run
    if isinstance(command, Resume) and command.version is not None:
        details |= versions_of(root) | {"previous": versions_before}
    if isinstance(command, Replay):
        details["replayed_as"] = answer
        state.save_audit(replace(entry, run=answer, details={"replay_of": command.run}))
    state.save_audit(replace(entry, details=details))
    text = f"{_DONE.get(entry.action, entry.action)} by {entry.by}"
    text += f": {data.dump(details)}" if details else "."
    state.save_log(LogEntry("", now, "info", text, run=root.id))
