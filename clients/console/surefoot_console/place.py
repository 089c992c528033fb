"""Where someone is on a page. It is all in the URL, so any view can be linked to."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from surefoot_console import forms


@dataclass(frozen=True)
class Place:
    path: str
    query: Mapping[str, str]

    def __str__(self) -> str:
        return f"{self.path}?{urlencode(self.query)}" if self.query else self.path

    def get(self, name: str) -> str:
        return self.query.get(name, "")

    def number(self, name: str) -> int | None:
        return forms.number(self.get(name), f"`{name}`")

    def to(self, changes: Mapping[str, object] = {}, **more: object) -> "Place":
        """None and empty text remove a name."""
        merged = {**self.query, **changes, **more}
        return Place(self.path, {k: str(v) for k, v in merged.items() if v not in (None, "")})

    def step(self, path: str | None) -> "Place":
        """Selects a step, and forgets the pages of what was selected before."""
        return self.to({"step": path, "failed": None, "from": None, "lines": None})
