"""Recording who gave a command: in the audit trail, and in the run's own log."""

from msgspec.structs import replace

from surefoot_server import data
from surefoot_server.engine.ports import RunState
from surefoot_server.engine.state import Approve, AuditEntry, Command, LogEntry, Replay

_DONE = {
    "cancel": "Cancelled",
    "resume": "Resumed",
    "replay": "Replayed",
    "approve": "Approved",
    "reject": "Rejected",
    "reconcile": "Reconciled",
}


def record_command(
    state: RunState, command: Command, asked: AuditEntry, answer: str, now: float
) -> None:
    root, details = state.root, dict(asked.details)
    is_rejection = isinstance(command, Approve) and command.answer.rejected
    entry = AuditEntry(
        now, asked.by, "reject" if is_rejection else asked.action, root.flow, root.id
    )
    if command.run != root.id:
        details["subflow_run"] = command.run
    if isinstance(command, Replay):
        details["replayed_as"] = answer
        state.save_audit(replace(entry, run=answer, details={"replay_of": command.run}))
    state.save_audit(replace(entry, details=details))
    text = f"{_DONE.get(entry.action, entry.action)} by {entry.by}"
    text += f": {data.dump(details)}" if details else "."
    state.save_log(LogEntry("", now, "info", text, run=root.id))
