"""Where secrets come from, and keeping their values out of all that is stored or shown."""

import base64
import html
import json
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from surefoot_server import data
from surefoot_server.data import Json

PREFIX = "SUREFOOT_SECRET_"
MASK = "***"

# A part of a secret, or an encoding of one, that is shorter than this would match by chance.
_SHORTEST_PART = 4
_SHORTEST_LINE = 16
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^\s]+)@")
_FOLDER_FRESH_FOR = 1.0


class MissingSecret(Exception):
    code = "missing_secret"

    def __init__(self, name: str) -> None:
        self.message = (
            f"there is no secret '{name}': set {PREFIX}{name} for the orchestrator, "
            "or put a file of that name in its secrets folder"
        )
        super().__init__(self.message)


class Secrets(Mapping[str, str]):
    """The given values, and then the files of a folder, which may change at any time.

    Any lookup of another name raises MissingSecret, since KeyError would read as `undefined`.
    """

    def __init__(self, values: Mapping[str, str], folder: Path | None = None) -> None:
        self._values = dict(values)
        self._folder = folder
        self._files: dict[str, str] = {}
        self._files_read_at = -_FOLDER_FRESH_FOR
        # Every value seen since the start, so that one which was replaced stays masked.
        self._seen: set[str] = set()
        self._needles: list[str] = []
        self._json_needles: list[str] = []
        self._learn(self._values)

    @classmethod
    def from_environment(cls, environment: Mapping[str, str], folder: Path) -> "Secrets":
        names = (name for name in environment if name.startswith(PREFIX))
        return cls({name.removeprefix(PREFIX): environment[name] for name in names}, folder)

    def __getitem__(self, name: str) -> str:
        if name in self._values:
            return self._values[name]
        self._read_folder(force=name not in self._files)
        if name not in self._files:
            raise MissingSecret(name)
        return self._files[name]

    def __iter__(self) -> Iterator[str]:
        self._read_folder()
        return iter(self._files | self._values)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def mask_text(self, text: str) -> str:
        self._read_folder()
        for needle in self._needles:
            text = text.replace(needle, MASK)
        return text

    def mask(self, value: Json) -> Json:
        self._read_folder()
        return self._mask(value) if self._needles else value

    def mask_json(self, text: str) -> str:
        """Masks within the strings and numbers of JSON text, which stays JSON."""
        self._read_folder()
        if any(needle in text for needle in self._json_needles):
            return data.dump(self._mask(data.load(text)))
        return text

    def _mask(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.mask_text(value)
        if isinstance(value, list):
            return [self._mask(item) for item in value]
        if isinstance(value, dict):
            return {self.mask_text(key): self._mask(item) for key, item in value.items()}
        return MASK if type(value) in (int, float) and str(value) in self._seen else value

    def _read_folder(self, force: bool = False) -> None:
        now = time.monotonic()
        if self._folder is None or not (force or now - self._files_read_at >= _FOLDER_FRESH_FOR):
            return
        self._files_read_at = now
        files = {}
        for path in self._folder.glob("[!.]*"):
            try:
                files[path.name] = path.read_text("utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeDecodeError):
                continue  # A step that asks for it is told that it is missing.
        self._files = files
        self._learn(files)

    def _learn(self, secrets: Mapping[str, str]) -> None:
        if new := {value for value in secrets.values() if value.strip()} - self._seen:
            self._seen |= new
            forms = {form for value in self._seen for form in _forms(value)}
            self._needles = sorted(forms, key=len, reverse=True)
            self._json_needles = [data.dump(needle)[1:-1] for needle in self._needles]


def _forms(secret: str) -> Iterator[str]:
    """The secret and its telling parts, as they are and as they are commonly encoded."""
    parts = {secret, secret.strip()}
    parts.update(line.strip() for line in secret.splitlines() if len(line) >= _SHORTEST_LINE)
    for password in _URL_PASSWORD.findall(secret):
        parts.update(part for part in (password, unquote(password)) if len(part) >= _SHORTEST_PART)
    for part in filter(None, parts):
        raw = part.encode(errors="replace")
        yield from (part, html.escape(part), repr(part)[1:-1], ascii(part)[1:-1], repr(raw)[2:-1])
        yield from (json.dumps(part)[1:-1], json.dumps(part, ensure_ascii=False)[1:-1])
        yield from (quote(raw), quote(raw, safe=""), quote(raw, safe="!*'()"), quote_plus(raw))
        yield from (form for form in _base64_forms(raw) if len(form) >= _SHORTEST_PART)


def _base64_forms(raw: bytes) -> Iterator[str]:
    """Inside longer base64, such as `user:password`, a secret may begin at any of three offsets."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        for offset in range(3):
            encoded = encode(bytes(offset) + raw).decode()
            # Only the characters that the secret's own bits decide.
            yield encoded[(offset * 8 + 5) // 6 : (offset + len(raw)) * 8 // 6]
