"""The cases file: three attempts that the executor's author knows the behaviour of."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from surefoot_executors.kit import parse_json


class Sample(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: str
    config: Any = {}
    inputs: dict[str, Any] = {}


class Succeeds(Sample):
    output: Any = None  # Compared only if it is given.


class Fails(Sample):
    code: str | None = None


class Samples(BaseModel):
    model_config = ConfigDict(extra="forbid")

    succeeds: Succeeds
    fails: Fails
    slow: Sample  # Runs for a minute unless it is stopped.


def read(path: Path) -> Samples:
    try:
        return Samples.model_validate(parse_json(path.read_bytes()))
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc'])) or 'file'}: {e['msg']}" for e in error.errors())
        raise ValueError(f"{path}: {'; '.join(problems)}") from None
    except ValueError as error:
        raise ValueError(f"{path} is not JSON in UTF-8: {error}") from None
