"""The `script` kind: calls a Python script's `main` in a warm worker process."""

import time
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from surefoot_executors.binary import Binary
from surefoot_executors.kit import Attempt, Failure, Kind, UnusableOutput, parse_json
from surefoot_executors.kit.outcome import Encoded
from surefoot_executors.script.files import Script
from surefoot_executors.script.pool import Pools
from surefoot_executors.script.worker import NeverStarted


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    code: str = Field(description="Python source that defines `main`.")
    file: str | None = Field(None, description="The source's path, relative to the flow file.")
    files: dict[str, str | Binary] | None = Field(None, description="The included files, by path.")


_pools = Pools()


async def run(config: Config, attempt: Attempt) -> Encoded:
    attempt.effect = "none"
    include = tuple(map(_included, config.files.items())) if config.files else ()
    memory_mib = attempt.settings.script_memory_mib
    script = Script(config.code, config.file or "<script>", memory_mib, include)
    arguments = attempt.inputs_json.replace("\n", " ")  # The channel carries lines.
    began = time.monotonic()
    while True:
        pool = await _pools.get(script, attempt)
        worker = await pool.acquire()
        attempt.effect = "possible"
        try:
            return _read(await worker.call(arguments, attempt.log), attempt)
        except NeverStarted:
            attempt.effect = "none"  # It died while idle, so taking another repeats nothing.
            if worker.started_at > began:  # It was new, so the next would fare no better.
                message = "a new worker died before it had read the inputs"
                raise Failure("script_failed", message, retryable=True, effect="none") from None
        finally:
            pool.release(worker)


def _included(file: tuple[str, str | Binary]) -> tuple[str, bytes]:
    path, content = file
    return path, content.encode() if isinstance(content, str) else content.base64


def _read(reply: str, attempt: Attempt) -> Encoded:
    tag, _, body = reply.partition(" ")
    if tag == "output":
        return Encoded(body)
    fields: dict[str, Any] = parse_json(body)
    if tag == "unusable":
        raise UnusableOutput(**fields)
    if traceback := fields["details"].get("traceback"):
        attempt.log(traceback, "error")
    raise Failure(**fields)


KIND = Kind("script", run, config=Config, close=_pools.close, capacity=128, parses_inputs=False)
