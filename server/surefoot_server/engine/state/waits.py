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
    # The key in whose queue it is, and the run there that `message` names. Nothing wakes a waiter
    # when that run makes way for another, so the name is renewed whenever the wait is shown.
    queue: str = ""
    behind: str = ""
