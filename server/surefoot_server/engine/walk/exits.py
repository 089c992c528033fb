"""The ways in which control leaves a step early. No handler of one catches another by mistake."""

from surefoot_server.engine.state import Error, Reach, StepRecord

# No step, scope or handler retries a failure with one of these.
FINAL_CODES = frozenset({"approval_rejected", "email_partly_refused", "subflow_too_deep"})


class Exit(Exception):
    pass


class Failure(Exit):
    """An error on its way outward through the layers."""

    def __init__(self, error: Error, reach: Reach = "propagate") -> None:
        super().__init__(error.message)
        self.error = error
        self.reach: Reach = reach


class Interrupted(Exit):
    """A cancellation kept the step from starting or finishing. Whoever imposed it says why."""

    def __init__(self, step: StepRecord | None = None) -> None:
        # The innermost step that was cut short, if one had begun.
        self.step = step


class Stopped(Interrupted):
    """Raised by the step whose `stop_if` stopped the flow."""
