"""An executor that serves one kind of step: `countdown` counts down, then greets."""

import asyncio

from pydantic import BaseModel, NonNegativeInt

from surefoot_executors.kit import Attempt, Failure, Kind, serve


class Config(BaseModel, extra="forbid"):
    name: str
    seconds: NonNegativeInt = 0


async def run(config: Config, attempt: Attempt) -> dict[str, str]:
    attempt.effect = "none"  # Stopping a countdown leaves nothing half done.
    if not config.name.strip():
        raise Failure("countdown_failed", "there is nobody to greet", effect="none")
    for left in range(config.seconds, 0, -1):
        attempt.log(f"{left}...")
        await asyncio.sleep(1)
    return {"greeting": f"Hello, {config.name}!"}


if __name__ == "__main__":
    serve(Kind("countdown", run, config=Config, idempotent=True, risk="none"))
