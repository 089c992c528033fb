"""The event that a `wait_for` step waits for."""

import json
from dataclasses import dataclass

from surefoot.errors import Conflict
from surefoot.records import Problem, Step
from surefoot_console.api import Api


@dataclass(frozen=True)
class Event:
    name: str
    # None if a secret in it is masked.
    key: str | None


def is_waiting(step: Step) -> bool:
    return not step.ended and step.wait is not None and step.wait.reason == "event"


async def event_of(api: Api, run_id: str, step: Step) -> Event:
    if not (inputs := (await api.step_values(run_id, step)).inputs):
        raise Conflict(Problem(code="not_waiting", message=f"`{step.path}` has not waited"))
    config = json.loads(inputs)["config"]
    return Event(config["event"], None if "***" in config["key"] else config["key"])
