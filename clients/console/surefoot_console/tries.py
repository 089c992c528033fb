"""A record's `tries`, such as `group:2 call:3`: a mark for each enclosing try past the first."""

from typing import TypeAlias

from surefoot.errors import NotFound
from surefoot.records import Problem, Step
from surefoot_console.api import Api

Marks: TypeAlias = tuple[str, ...]

# In an address, for no marks. An address that leaves `tries` out means the last record.
FIRST = "1"
_ROUNDS = {
    "on-error": "the flow's handler",
    "finally": "finally",
    "undo-failed": "finally, after a failed undo",
}


def marks(tries: str | None) -> Marks:
    return tuple(mark for mark in (tries or "").split() if mark != FIRST)


def in_words(mark: str) -> str:
    """Such as `try 2 of group`. A name with a hyphen is no step's, and nor is `finally`."""
    name, _, number = mark.rpartition(":")
    need, _, path = name.partition("-")
    if name in _ROUNDS:
        return f"round {number} of {_ROUNDS[name]}"
    if name.endswith("-undo"):
        return f"round {number} of the undo of {name.removesuffix('-undo')}"
    if path and need in ("approval", "reconcile", "undo"):
        return f"notice {number} about {path}"
    return f"try {number} of {name}"


def inside(step: Step, number: int) -> Marks:
    """The marks of the steps within one try of `step`."""
    return marks(step.tries) + (f"{step.id}:{number}",) * (number > 1)


def number_in(step: Step, wanted: Marks) -> int:
    """Which try of `step` holds the record that has these marks."""
    name, _, number = "".join(wanted[len(marks(step.tries)) :][:1]).partition(":")
    return int(number) if name == step.id and number.isdecimal() and len(number) < 10 else 1


def is_undo_of(record: Step, step: Step) -> bool:
    """For a record of a step in the `undo` of `step`: whether it is about this try of it."""
    own = tuple(one for one in marks(record.tries) if not one.startswith(f"{step.id}-undo:"))
    return own == marks(step.tries)


def enclosing(candidates: list[Marks], wanted: Marks) -> Marks | None:
    """Among the records of one step, the one that holds the record with these marks."""
    return max((one for one in candidates if wanted[: len(one)] == one), key=len, default=None)


async def follow(api: Api, run_id: str, path: str, tries: str) -> tuple[str, str, str]:
    """A subflow's step as its own run names it: the run's id, the path and the tries."""
    while "/" in path:
        caller, _, path = path.partition("/")
        found = (await api.steps_at(run_id, [caller])).get(caller, [])
        records = {marks(step.tries): step for step in found}
        step = found[-1] if found else None
        if tries:
            held_by = enclosing(list(records), marks(tries))
            step = None if held_by is None else records[held_by]
        number = number_in(step, marks(tries)) if step and tries else 1
        attempts = step.attempts[number - 1 :] if step else ()
        children = [one.child_run_id for one in attempts if one.child_run_id]
        if not (step and children):
            message = f"'{caller}' has started no subflow"
            raise NotFound(Problem(code="unknown_step", message=message))
        run_id = children[0 if tries else -1]
        if tries:
            # The marks from outside a subflow are those that its first step has.
            first = (await api.page(api.calls.steps(run_id, brief=True), size=1)).items
            own = marks(tries)[len(inside(step, number)) :]
            outside = marks(first[0].tries) if first else ()
            tries = " ".join([*outside, *(one.removeprefix(f"{caller}/") for one in own)]) or FIRST
    return run_id, path, tries
