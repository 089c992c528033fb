"""Bytes in a step's config, where they are written as `{base64: TEXT}`."""

import base64
from typing import Annotated

from pydantic import BeforeValidator


def decode_base64(text: object) -> bytes:
    """Allows wrapped lines. A lenient decoder would skip other stray characters unseen."""
    if not isinstance(text, str):
        raise ValueError("base64 must be text")
    return base64.b64decode("".join(text.split()), validate=True)


Base64 = Annotated[bytes, BeforeValidator(decode_base64)]
