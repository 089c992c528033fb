"""A kind of step: its name, its work and what is safe to repeat."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from surefoot.v1 import executor_pb2 as pb
from surefoot_executors.kit.attempt import Attempt
from surefoot_executors.kit.failure import Failure

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic_core import ErrorDetails


@dataclass(frozen=True)
class Kind:
    name: str
    # `run(config, attempt)` returns the output or raises Failure. A plain `def` gets a thread.
    run: Callable[[Any, Attempt], object]
    # Without a model, `run` is given the config as plain JSON values.
    config: "type[BaseModel] | None" = None
    idempotent: bool = False
    safe_to_retry: bool = False
    risk: Literal["unknown", "none", "low", "medium", "high"] = "unknown"
    recovery: Literal["suspend", "fail", "rerun"] | None = None
    # Awaited once, when the executor shuts down.
    close: Callable[[], Awaitable[None]] | None = None

    def __post_init__(self) -> None:
        if self.risk not in ("unknown", "none", "low", "medium", "high"):
            raise ValueError(f"{self.name}: risk must be none, low, medium or high")
        if self.recovery not in (None, "suspend", "fail", "rerun"):
            raise ValueError(f"{self.name}: recovery must be suspend, fail or rerun")
        if self.recovery == "rerun" and not self.idempotent:
            raise ValueError(f"{self.name}: only an idempotent kind can recover by rerun")

    def describe(self) -> pb.Kind:
        return pb.Kind(
            name=self.name,
            config_schema_json=json.dumps(self.config.model_json_schema() if self.config else {}),
            declarations=pb.Declarations(
                idempotent=self.idempotent,
                safe_to_retry=self.safe_to_retry,
                risk=self.risk,
                recovery=self.recovery or "",
            ),
        )

    def check(self, config: object) -> object:
        """The config as `run` takes it. Values may be secrets, so no message repeats one."""
        if self.config is None:
            return config
        from pydantic import ValidationError

        try:
            return self.config.model_validate(config)
        except ValidationError as error:
            problems = "; ".join(map(_explain, error.errors()[:10]))
            raise Failure("invalid_config", problems, effect="none") from None


def _explain(error: "ErrorDetails") -> str:
    field = ".".join(map(str, error["loc"])) or "config"
    if error["type"] == "union_tag_invalid":  # pydantic's own message quotes the value.
        return f"{field}: Input should be one of {error['ctx']['expected_tags']}"
    return f"{field}: {error['msg'].removeprefix('Value error, ')}"
