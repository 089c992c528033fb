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


def is_label(name: str) -> bool:
    return name.partition(".")[0] == "label"


@dataclass(frozen=True)
class Url:
    path: str
    query: Mapping[str, str]

    @classmethod
    def read(cls, path: str, query: Mapping[str, str]) -> "Url":
        """Only the console's own names are carried into links and forms."""
        own = [(k, v) for k, v in query.items() if v and k.partition(".")[0] in _NAMES]
        # `label` may be repeated, and is kept as `label`, `label.2` and so on.
        labels = dict.fromkeys(v for k, v in own if is_label(k))
        numbered = {f"label.{n}".removesuffix(".1"): v for n, v in enumerate(labels, 1)}
        return cls(path, {k: v for k, v in own if not is_label(k)} | numbered)

    def __str__(self) -> str:
        pairs = [("label" if is_label(k) else k, v) for k, v in self.query.items()]
        return f"{self.path}?{urlencode(pairs)}" if pairs else self.path

    @property
    def labels(self) -> list[str]:
        return [text for name, text in self.query.items() if is_label(name)]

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
