"""The cards on which a person approves a step or reconciles an attempt.

A card that was shown stays in its place once it is settled, and new ones come below it. So no
card takes the place of the one that a person was reading.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote, unquote

from surefoot.records import LogEntry, Run, Step
from surefoot_console import ancestry, logs, verdicts
from surefoot_console.api import Api, Values

_OPEN_CARDS = 3
_KEPT_CARDS = 20
_LINKED = 20


@dataclass(frozen=True)
class Question:
    """What a card asks about. An approval has no attempts, and its `attempt` is 0."""

    path: str
    tries: str
    attempt: int

    @classmethod
    def of(cls, step: Step) -> "Question":
        return cls(step.path, step.tries or "", len(step.attempts))

    @classmethod
    def read(cls, word: str) -> "Question | None":
        match unquote(word).split("|"):
            case [path, tries, number] if number.isdecimal() and len(number) < 10:
                return cls(path, tries, int(number))
        return None

    def __str__(self) -> str:
        return quote(f"{self.path}|{self.tries}|{self.attempt}")


@dataclass(frozen=True)
class Card:
    kind: Literal["approve", "reconcile"]
    question: Question
    step: Step
    is_open: bool

    # Of an attempt: all that is known of it.
    values: Values | None = None
    log: Sequence[LogEntry] = ()
    verdicts: "verdicts.Verdicts | None" = None


@dataclass(frozen=True)
class Decisions:
    cards: list[Card]
    # Those that wait as well, and have a link in place of a card.
    others: list[Step]


async def of_run(api: Api, run: Run, shown: Sequence[Question], selected: str) -> Decisions:
    """`shown` are the cards that the page has. The step at `selected` gets a card in any case."""
    shown = list(dict.fromkeys(shown))[-_KEPT_CARDS:]
    named = [question.path for question in shown] + [selected] * bool(selected)
    needs: list[dict[str, Any]] = [{"to_reconcile": True}] * bool(run.undecided)
    needs += [{"to_approve": True}] * (not run.ended)
    waiting: dict[Question, Step] = {}
    for need in needs:
        for paths in [()] + [tuple(named)] * bool(named):
            listing = api.calls.steps(run.id, paths=paths, brief=True, **need)
            page = await api.page(listing, size=len(paths) or _LINKED)
            waiting |= {Question.of(step): step for step in page.items}

    records = await api.steps_at(run.id, [one.path for one in shown if one not in waiting])
    steps = {
        question: step
        for question in shown
        for step in ([waiting[question]] if question in waiting else records.get(question.path, ()))
        if (step.tries or "") == question.tries and _can_ask(step, question)
    }
    for question in sorted(waiting, key=lambda question: question.path != selected):
        if question.path == selected or len(steps.keys() & waiting.keys()) < _OPEN_CARDS:
            steps.setdefault(question, waiting[question])
    cards = [await _card(api, run, one, step, one in waiting) for one, step in steps.items()]
    return Decisions(cards, [step for one, step in waiting.items() if one not in steps])


def _can_ask(step: Step, question: Question) -> bool:
    return question.attempt <= len(step.attempts) if question.attempt else step.kind == "approval"


async def _card(api: Api, run: Run, question: Question, step: Step, is_open: bool) -> Card:
    if not question.attempt:
        if not is_open:  # Its inputs and output hold the question and the answer.
            whole = [one async for one in api.steps(run.id, paths=[step.path])]
            step = next((one for one in whole if one.position == step.position), step)
        return Card("approve", question, step, is_open)
    root = await api.get_run(run.root_run_id, brief=True) if run.root_run_id else run
    path = f"{run.root_path}/{step.path}" if run.root_path else step.path
    return Card(
        "reconcile",
        question,
        step,
        is_open,
        values=await api.step_values(run.id, step),
        log=await logs.last_lines(api, run.id, step),
        verdicts=verdicts.of_step(root, step, await ancestry.of_step(api, root, path)),
    )
