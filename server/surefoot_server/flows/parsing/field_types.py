"""The field types that schemas are made of. Each can say in words what it expects."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema

from surefoot.tags import TAG_PATTERN, TAG_RULE
from surefoot_server.data import Json
from surefoot_server.flows.durations import DAY, HOUR, parse_duration
from surefoot_server.flows.limits import MAX_NAME_LENGTH, NAME_PATTERN, NAME_WORDS
from surefoot_server.flows.messages import shown

T = TypeVar("T")


class Schema(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)


@dataclass(frozen=True)
class Expects:
    """The words that complete "it must be …"."""

    words: str


def optional(description: str, alias: str | None = None) -> Any:
    """A key that may be left out. Defaults belong to the model, so the schema gives none."""
    return Field(default_factory=lambda: None, description=description, alias=alias)


def required(description: str, alias: str | None = None) -> Any:
    return Field(description=description, alias=alias)


def is_expression(value: Json) -> bool:
    return isinstance(value, str) and "${{" in value


def _duration(low: float, high: float, words: str, may_be_expression: bool) -> PlainValidator:
    def check(value: Json) -> Json:
        if is_expression(value):
            if not may_be_expression:
                raise ValueError("it takes a fixed duration, not an expression")
        elif not (seconds := parse_duration(value)) or not low <= seconds <= high:
            raise ValueError(f"it must be {words}, not {shown(value)}")
        return value

    return PlainValidator(check)


def written_in(media_type: str) -> Any:
    """Tells editors that the text is code."""
    return Field(json_schema_extra={"contentMediaType": media_type})


_LENGTH: dict[str, Any] = {"type": ["number", "string"], "examples": ["30s", "5m", "2h"]}
_DURATION = WithJsonSchema(_LENGTH)
_FIXED = WithJsonSchema({**_LENGTH, "pattern": "^[^$]*$"})
_ENDLESS = float("inf")

Duration: TypeAlias = Annotated[Any, _duration(0, _ENDLESS, "more than 0", False), _FIXED]
Timeout: TypeAlias = Annotated[Any, _duration(0, _ENDLESS, "more than 0", True), _DURATION]
Wait: TypeAlias = Annotated[Any, _duration(1, _ENDLESS, "from 1s to 30d", True), _DURATION]
CacheTime: TypeAlias = Annotated[Any, _duration(60, 7 * DAY, "from 1m to 7d", False), _FIXED]
RetryDelay: TypeAlias = Annotated[Any, _duration(1, HOUR, "from 1s to 1h", False), _FIXED]

ResponseTime: TypeAlias = Annotated[Any, _duration(0, 300, "at most 5m", False), _DURATION]

Text: TypeAlias = Annotated[str, Expects("text")]
Filled: TypeAlias = Annotated[str, Field(pattern=r"\S"), Expects("text that is not empty")]
Flag: TypeAlias = Annotated[bool, Expects("true or false")]
Count: TypeAlias = Annotated[int, Field(ge=1), Expects("a whole number, 1 or more")]
Object: TypeAlias = Annotated[dict[str, Any], Expects("an object, with `name: value` pairs")]
Tag: TypeAlias = Annotated[str, Field(pattern=TAG_PATTERN), Expects(TAG_RULE)]
JavaScript: TypeAlias = Annotated[str, written_in("text/javascript")]
Python: TypeAlias = Annotated[str, written_in("text/x-python")]
Condition: TypeAlias = Annotated[JavaScript | bool, Expects("a JavaScript condition")]
Name: TypeAlias = Annotated[
    str,
    Field(pattern=f"^{NAME_PATTERN}$", max_length=MAX_NAME_LENGTH),
    Expects(NAME_WORDS),
]
Key: TypeAlias = Annotated[str | int | float, Expects("text, a number or an expression")]
Limit: TypeAlias = Annotated[
    int, Field(ge=1, le=1_000_000), Expects("a whole number from 1 to 1,000,000")
]
OrExpression: TypeAlias = T | Annotated[str, Field(pattern=r"\$\{\{")]
