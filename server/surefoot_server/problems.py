"""How the orchestrator says no."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    code: str
    message: str
    hint: str | None = None
    file: str | None = None
    line: int | None = None
    step: str | None = None
    missing_file: str | None = None
    # The field of the request that is at fault.
    field: str | None = None


class Refused(Exception):
    """A flow or a request that was turned down, with every reason."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("; ".join(problem.message for problem in problems))
        self.problems = problems


def refusal(code: str, message: str, hint: str | None = None) -> Refused:
    return Refused(Problem(code, message, hint))
