"""Bytes in a step's config, where they are written as `{base64: TEXT}`."""

import base64
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator


def decode_base64(text: object) -> bytes:
    """Allows wrapped lines. A lenient decoder would skip other stray characters unseen."""
    if not isinstance(text, str):
        raise ValueError("base64 must be text")
    return base64.b64decode("".join(text.split()), validate=True)


Base64 = Annotated[bytes, BeforeValidator(decode_base64)]


class Binary(BaseModel):
    model_config = ConfigDict(extra="forbid")

    base64: Base64


class Content(BaseModel):
    """What a file holds."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    text: str | None = None
    base64: Base64 | None = None

    @model_validator(mode="after")
    def _is_given_once(self) -> Self:
        if (self.text is None) == (self.base64 is None):
            raise ValueError("give either text or base64")
        return self
