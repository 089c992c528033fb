"""The layers that see a step's final failure: `continue_on_error` and `on_error`."""

from surefoot_server.data import Json
from surefoot_server.engine.exits import Exit, Failure
from surefoot_server.engine.halts import Level
from surefoot_server.engine.visits import Visit, Work
from surefoot_server.flows.model import ErrorPath


def continue_on_error(inner: Work) -> Work:
    async def layer(visit: Visit) -> Json:
        try:
            return await inner(visit)
        except Failure as failure:
            if not await _goes_on(visit, failure):
                raise
            error = failure.error
        visit.record.status, visit.record.error = "failed_continued", error
        visit.frame.effects.tolerated = True
        visit.log("warning", f"Failed, and the flow goes on: {error.code}: {error.message}")
        return {"error": error.as_data()}

    return layer


async def _goes_on(visit: Visit, failure: Failure) -> bool:
    setting = visit.step.continue_on_error
    if setting is False or failure.reach == "stop":
        return False
    visit.check(Level.ABORT)
    return setting is True or await visit.test(setting, error=failure.error.as_data())


def on_error(inner: Work) -> Work:
    async def layer(visit: Visit) -> Json:
        record, setting = visit.record, visit.step.on_error
        if not record.handling:
            try:
                return await inner(visit)
            except Failure as failure:
                record.status, record.error = "failed", failure.error
                if failure.reach == "stop" or not isinstance(setting, ErrorPath):
                    raise _let_through(visit, failure) from None
            record.status, record.handling = "failed_handled", True
            record.output = {"error": record.error.as_data()}
            visit.frame.effects.unsafe = False  # A resume goes on in the path.
            visit.checkpoint()
        assert isinstance(setting, ErrorPath)
        return await _follow(visit, setting)

    return layer


def _let_through(visit: Visit, failure: Failure) -> Failure:
    setting = visit.step.on_error
    if failure.reach == "stop" or setting == "propagate" or isinstance(setting, ErrorPath):
        return failure
    return Failure(failure.error, setting)


async def _follow(visit: Visit, path: ErrorPath) -> Json:
    record, frame = visit.record, visit.frame.child()
    frame.bind(error=record.output["error"])
    frame.nodes[record.id] = record
    try:
        output = await frame.run_steps(path.steps)
    except Exit:
        visit.frame.absorb(frame)
        raise
    visit.frame.absorb(frame)
    if path.rejoins:
        return output
    visit.frame.effects.ends_branch, visit.frame.effects.last_output = True, output
    return record.output
