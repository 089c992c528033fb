"""Passing the engine's news on to several listeners."""

from surefoot_server.engine.ports import Observer
from surefoot_server.engine.state import Attempt, RunRecord, StepRecord


class Observers(Observer):
    def __init__(self) -> None:
        self.members: list[Observer] = []

    def attempt_ended(self, step: StepRecord, attempt: Attempt) -> None:
        for member in self.members:
            member.attempt_ended(step, attempt)

    def step_ended(self, step: StepRecord) -> None:
        for member in self.members:
            member.step_ended(step)

    def run_ended(self, run: RunRecord) -> None:
        for member in self.members:
            member.run_ended(run)
