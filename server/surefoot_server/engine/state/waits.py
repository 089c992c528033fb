"""What a step or a run waits for, as people are told."""

from surefoot_server.engine.state.record import Record


class Wait(Record):
    # One of those that `Wait` lists in run.proto.
    reason: str
    path: str = ""
    until: float | None = None
    message: str = ""
    needs_person: bool = False
    # It is for another step of the same top-level run, whose own wait says what is needed.
    follows: bool = False
    # The key in whose queue it is, and the holder that `message` names, if any. Nothing wakes a
    # waiter when one holder makes way for another, so that is looked up when the wait is shown.
    queue: str = ""
    behind: str = ""
