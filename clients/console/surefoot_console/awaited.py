"""The event that a `wait_for` step waits for."""

import json
from dataclasses import dataclass

from surefoot.records import Step
from surefoot_console.api import Api


@dataclass(frozen=True)
class Event:
    name: str
    # None if a secret in it is masked.
    key: str | None


async def event_of(api: Api, run_id: str, step: Step) -> Event | None:
    """None unless it is waiting now."""
    if step.ended or not step.wait or step.wait.reason != "event":
        return None
    config = json.loads((await api.step_values(run_id, step)).inputs)["config"]
    return Event(config["event"], None if "***" in config["key"] else config["key"])
