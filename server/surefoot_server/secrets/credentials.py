"""The parts of a structured secret that give access on their own.

A URL, a JSON document or a connection string is taken apart by whatever uses it, so its password
or key can surface without the rest. Its ordinary parts, such as a host, are left readable.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from surefoot_server.data import Json

# A part that is shorter than this would match other text by chance.
_SHORTEST = 4
_SHORTEST_LINE = 16
_URL = re.compile(r"[A-Za-z][\w+.-]*://(?:(?P<user>\S*)@)?[^/?#\s]*(?P<rest>\S*)")
_PAIR = re.compile(r"""(?:^|[\s;&?#])([\w.-]+)=("[^"]*"|'[^']*'|[^\s;&]+)""")
_SCHEME_AND_TOKEN = re.compile(r"(?i)(?:bearer|basic|token) +(\S+)")
_CREDENTIAL_NAME = re.compile(
    r"(?i)(key|secret|token|pass(word|wd|phrase)?|pwd|sig(nature)?|auth)$"
)
# Long, with both letters and digits, or with both cases and longer still.
_RANDOM_LOOKING = re.compile(
    r"(?=.*[A-Za-z])(?=.*\d)[\w+/=:~-]{12,}|(?=.*[A-Z])[A-Za-z_-]{20,}", re.ASCII
)


def credentials_in(secret: str) -> set[str]:
    return {part for part in _parts(secret.strip()) if len(part) >= _SHORTEST}


def _parts(text: str) -> Iterator[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(text), dict | list):
            yield from _of_json("", document)
            return
    yield from (line.strip() for line in text.splitlines() if len(line) >= _SHORTEST_LINE)
    for url in _URL.finditer(text):
        for part in _of_url(url["user"] or "", url["rest"]):
            yield from (part, unquote(part))
    for name, written in _PAIR.findall(text):
        if _is_credential(name, value := written.strip("\"'")):
            yield from (value, unquote(value))
    if header := _SCHEME_AND_TOKEN.fullmatch(text):
        yield header[1]


def _of_url(user_and_password: str, rest: str) -> Iterator[str]:
    user, _, password = user_and_password.partition(":")
    yield password
    segments = re.split(r"[/?#&=]", rest)
    yield from (part for part in (user, *segments) if _RANDOM_LOOKING.fullmatch(part))


def _of_json(name: str, value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _of_json(key, member)
    elif isinstance(value, list):
        for item in value:
            yield from _of_json(name, item)
    elif isinstance(value, str) and _is_credential(name, value):
        yield value.strip()
        yield from _parts(value)
    elif isinstance(value, str):
        yield from (part for part in _parts(value) if part != value)


def _is_credential(name: str, value: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name) or _RANDOM_LOOKING.fullmatch(value))
