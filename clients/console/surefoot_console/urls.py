"""Where someone is on a page. It is all in the URL, so any view can be linked to."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from surefoot_console import forms
from surefoot_console.tries import FIRST

# What goes with the selected record. `i.LOOP` is the iteration that is drawn, `try.SCOPE` the try.
_SELECTION = {"step", "tries", "attempt", "i", "try", "part", "failed", "from", "lines"}
_NAMES = {
    *_SELECTION,
    *("flow", "status", "label", "error", "since", "until"),
    *("action", "runs", "forget"),
    "page",
    "version",
    "versions",
    "view",
    "of",
    "download",
}


@dataclass(frozen=True)
class Url:
    path: str
    query: Mapping[str, str]

    @classmethod
    def read(cls, path: str, query: Mapping[str, str]) -> "Url":
        """Only the console's own names are carried into links and forms."""
        return cls(path, {k: v for k, v in query.items() if v and k.partition(".")[0] in _NAMES})

    def __str__(self) -> str:
        return f"{self.path}?{urlencode(self.query)}" if self.query else self.path

    def get(self, name: str) -> str:
        return self.query.get(name, "")

    def number(self, name: str) -> int | None:
        return forms.number(self.get(name), f"`{name}`")

    def to(self, changes: Mapping[str, object] = {}, **more: object) -> "Url":
        """None and empty text remove a name."""
        merged = {**self.query, **changes, **more}
        return Url(self.path, {k: str(v) for k, v in merged.items() if v not in (None, "")})

    def unselected(self) -> "Url":
        return self.to({k: None for k in self.query if k.partition(".")[0] in _SELECTION})

    def record(self, path: str, tries: str | None, attempt: int | None = None) -> "Url":
        """Selects one record of a step, which decides the part, iterations and tries drawn."""
        return self.unselected().to(step=path, tries=tries or FIRST, attempt=attempt)
