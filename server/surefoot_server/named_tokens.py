"""The form of a token from `surefoot token create`."""

import re
import secrets

PREFIX = "sf_"


def generate() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def is_named(token: str | None) -> bool:
    return bool(re.fullmatch(PREFIX + r"[\w-]{43}", (token or "").strip()))
