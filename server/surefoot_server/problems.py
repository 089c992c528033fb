"""How the orchestrator says no."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from dataclasses import field as dataclass_field
from typing import Self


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
    # The value at fault, as a JSON Pointer. A mistake under an anchor is one problem, not several.
    pointer: str | None = dataclass_field(default=None, compare=False)

    def masked(self, mask: Callable[[str], str]) -> Self:
        texts = self.hint, self.file, self.step, self.pointer
        hint, file, step, pointer = (text and mask(text) for text in texts)
        message = mask(self.message)
        return replace(self, message=message, hint=hint, file=file, step=step, pointer=pointer)


class Refused(Exception):
    """A flow or a request that was turned down, with every reason."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("; ".join(problem.message for problem in problems))
        self.problems = problems

    def masked(self, mask: Callable[[str], str]) -> Self:
        """A refusal may quote the request, and that may hold a secret."""
        return type(self)(*(problem.masked(mask) for problem in self.problems))


class Unmet(Refused):
    """The request is sound, but what is published does not allow it."""


def machine_fault(error: OSError | MemoryError) -> Refused:
    """Its text could name a file of the server, so only its kind is told."""
    cause = getattr(error, "strerror", None) or type(error).__name__
    hint = "Send the same request again."
    return refusal("server_unavailable", f"the server cannot do this now: {cause}", hint)


def refusal(code: str, message: str, hint: str | None = None) -> Refused:
    return Refused(Problem(code, message, hint))
