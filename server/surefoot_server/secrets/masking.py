"""Replacing secrets, and the forms in which they commonly travel, with `***`."""

import base64
import html
import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.secrets.credentials import credentials_in

MASK = "***"

# An encoding of a secret that is shorter than this would match by chance.
_SHORTEST_BASE64 = 4


class Masker:
    """Masks one fixed set of secret values."""

    __slots__ = ("_forms", "_json_forms", "_secrets")

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = frozenset(secret for secret in secrets if secret.strip())
        self._forms, self._json_forms = _search_terms(self._secrets)

    @property
    def values(self) -> frozenset[str]:
        return self._secrets

    def extended(self, secrets: Iterable[str]) -> "Masker":
        combined = self._secrets.union(secrets)
        return self if combined == self._secrets else Masker(combined)

    def count_with(self, secrets: Iterable[str]) -> int:
        return len(self._secrets.union(secrets))

    def text(self, text: str) -> str:
        for form in self._forms:
            if form in text:
                text = text.replace(form, MASK)
        return text

    def value(self, value: Json) -> Json:
        return self._value(value) if self._forms else value

    def json(self, text: str) -> str:
        """Masks within the strings and numbers of JSON text. Gives `text` itself if it has none."""
        if not self.may_be_in(text):
            return text
        value = data.load(text)
        masked = self._value(value)
        return text if masked == value else data.dump(masked)

    def may_be_in(self, json_text: str) -> bool:
        """A quick search. It also matches what is no string or number, such as `true`."""
        return any(map(json_text.__contains__, self._json_forms))

    def found_in(self, json_text: str) -> list[str]:
        return [it for it in self._secrets if any(form in json_text for form in _terms_of(it)[1])]

    def _value(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if isinstance(value, dict):
            return self._object(value)
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return MASK if is_number and data.dump(value) in self._secrets else value

    def _object(self, members: dict[str, Json]) -> dict[str, Json]:
        """Keys that would come out the same are numbered, so that no member is lost."""
        masked: dict[str, Json] = {}
        repeats = 1
        for key, member in members.items():
            shown = stem = self.text(key)
            while shown != key and (shown in masked or shown in members):
                repeats += 1
                shown = f"{stem} ({repeats})"
            masked[shown] = self._value(member)
        return masked


@lru_cache(maxsize=256)
def _search_terms(secrets: frozenset[str]) -> tuple[list[str], list[str]]:
    """The forms, longest first, and the texts that find any of them in JSON."""
    terms = list(map(_terms_of, secrets))
    forms, written = (set().union(*(each[part] for each in terms)) for part in (0, 1))
    return sorted(forms, key=len, reverse=True), sorted(written)


@lru_cache(maxsize=4096)
def _terms_of(secret: str) -> tuple[set[str], set[str]]:
    forms = set(_forms(secret))
    written = {
        json.dumps(form, ensure_ascii=ascii)[1:-1] for form in forms for ascii in (False, True)
    }
    written |= {form.replace("/", "\\/") for form in written}
    # A record holds an error's details as JSON text within its own JSON.
    written |= {json.dumps(form, ensure_ascii=False)[1:-1] for form in written}
    written = set(map(data.printable, written))
    return forms, {it for it in written if not any(other in it for other in written - {it})}


def _forms(secret: str) -> Iterator[str]:
    for part in {secret, secret.strip(), *credentials_in(secret)}:
        raw = part.encode(errors="replace")
        yield from (part, html.escape(part), repr(part)[1:-1], ascii(part)[1:-1], repr(raw)[2:-1])
        yield from (json.dumps(part)[1:-1], json.dumps(part, ensure_ascii=False)[1:-1])
        yield from (quote(raw), quote(raw, safe=""), quote(raw, safe="!*'()"), quote_plus(raw))
        yield from (form for form in _base64_forms(raw) if len(form) >= _SHORTEST_BASE64)


def _base64_forms(raw: bytes) -> Iterator[str]:
    """Inside longer base64, such as `user:password`, a secret may begin at any of three offsets."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        for offset in range(3):
            encoded = encode(bytes(offset) + raw).decode()
            # Only the characters that the secret's own bits decide.
            yield encoded[(offset * 8 + 5) // 6 : (offset + len(raw)) * 8 // 6]
