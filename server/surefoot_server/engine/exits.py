"""The ways in which control leaves a step early. No handler of one catches another by mistake."""

from surefoot_server.engine.records import Error, Reach


class Exit(Exception):
    pass


class Failure(Exit):
    """An error on its way outward through the layers."""

    def __init__(self, error: Error, reach: Reach = "propagate") -> None:
        super().__init__(error.message)
        self.error = error
        self.reach: Reach = reach


class Interrupted(Exit):
    """A halt kept the step from starting or from finishing. Whoever owns the halt says why."""


class Stopped(Interrupted):
    """Raised by the step whose `stop_if` halted the flow."""


class Damaged(Exception):
    """The walk cannot get back to where it was. No layer handles this, and the run fails."""

    def __init__(self, error: Error) -> None:
        super().__init__(error.message)
        self.error = error
