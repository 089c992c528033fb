"""The requests that a batch can make too, as commands."""

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server import data
from surefoot_server.api import fields
from surefoot_server.engine.state import Cancel, Replay, Resume

_MOST_NAMED = 1000


def cancel(request: pb.CancelRunRequest, run_id: str) -> Cancel:
    return Cancel(run_id, request.no_undo)


def replay(request: pb.ReplayRunRequest, run_id: str) -> Replay:
    return Replay(run_id, request.version, request.again)


def resume(request: pb.ResumeRunRequest, run_id: str) -> Resume:
    for field in ("from_paths", "outputs", "forget"):
        paths = getattr(request, field)
        if len(paths) > _MOST_NAMED or any(len(path) > fields.MOST_NAME for path in paths):
            raise fields.invalid(field, f"it takes up to {_MOST_NAMED:,} paths")
    outputs = {}
    for path, text in request.outputs.items():
        if path in request.from_paths:
            raise fields.invalid("outputs", f"step {path} cannot both run again and take an output")
        outputs[path] = data.dump(fields.parse_json(text, f"the output of {path}"))
    return Resume(
        run_id,
        fields.time(request, "ended_at"),
        request.again,
        request.version if request.HasField("version") else None,
        list(request.from_paths),
        outputs,
        list(request.forget),
        request.dry_run,
    )
