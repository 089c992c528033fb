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

_SHOULD_BE = "Input should be "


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
    # How many attempts a process can bear at once, unless `--capacity` says.
    capacity: int = 64
    # False for a kind that only passes `attempt.inputs_json` on.
    parses_inputs: bool = True

    def __post_init__(self) -> None:
        if self.capacity < 1:
            raise ValueError(f"{self.name}: capacity must be at least 1")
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
            message = _explain(error.errors()[:30], config)
            raise Failure("invalid_config", message, effect="none") from None


def _explain(errors: "list[ErrorDetails]", config: object) -> str:
    """One clause for each innermost field. pydantic has an error for each type it may be."""
    reasons: dict[str, dict[str, None]] = {}
    for error in errors:
        reason = error["msg"].removeprefix("Value error, ")
        if error["type"] == "union_tag_invalid":  # pydantic's own message quotes the value.
            reason = f"{_SHOULD_BE}one of {error['ctx']['expected_tags']}"
        reasons.setdefault(_field(error, config), {})[reason] = None
    return "; ".join(
        f"{field}: " + ", or ".join([first, *(other.removeprefix(_SHOULD_BE) for other in others)])
        for field, (first, *others) in reasons.items()
        if not any(inner.startswith(f"{field}.") for inner in reasons)
    )


def _field(error: "ErrorDetails", value: object) -> str:
    """The error's place in the config, less pydantic's names for the members of a union."""
    keys = []
    for depth, key in enumerate(error["loc"], 1):
        members = dict(enumerate(value)) if isinstance(value, list) else value
        if isinstance(members, dict) and key in members:
            value = members[key]
        elif error["type"] != "missing" or depth < len(error["loc"]):
            continue
        keys.append(str(key))
    return ".".join(keys) or "config"
