"""The faults, each as the mock answer that a test file would give for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from surefoot_server.data import Json

Kind: TypeAlias = Literal[
    "fail", "lost before", "lost after", "timeout", "cancel before", "cancel after"
]

WORDS: dict[Kind, str] = {
    "fail": "fails",
    "lost before": "is lost before its effect",
    "lost after": "is lost after its effect",
    "timeout": "times out after its effect",
    "cancel before": "is cancelled before its effect",
    "cancel after": "is cancelled after its effect",
}
_WORDS_AT_WAITS: dict[Kind, str] = {
    "timeout": "gets no answer in time",
    "cancel before": "is cancelled while it waits",
}
_INSTANT = 0.001


class Site(NamedTuple):
    """An attempt or a wait that a play reached. Times are seconds since the run began."""

    path: str
    # Among the attempts at that path.
    number: int
    id: str
    began: float
    time_limit: float | None
    takes: float
    # It only reads, and so is run again when it is lost.
    is_harmless: bool
    # Only for a wait: the indexes of the case's events that could end it.
    answers: tuple[int, ...] | None = None

    @property
    def is_wait(self) -> bool:
        return self.answers is not None

    @property
    def words(self) -> dict[Kind, str]:
        """The faults that can happen here."""
        return _WORDS_AT_WAITS if self.is_wait else WORDS


@dataclass(frozen=True, slots=True)
class Fault:
    site: Site
    kind: Kind

    def __str__(self) -> str:
        which = f" (attempt {self.site.number})" if self.site.number > 1 else ""
        return f"{self.site.path}{which} {self.site.words[self.kind]}"

    @property
    def cancels_at(self) -> float | None:
        return round(self.site.began + _INSTANT, 3) if self.kind.startswith("cancel") else None

    def answer(self, usual: dict[str, Json]) -> dict[str, Json]:
        site, effect = self.site, {"took_effect": True}
        success = usual if "error" not in usual and "lost" not in usual else {"output": None}
        match self.kind:
            case "fail":
                return {"error": {"effect": "none"}}
            case "lost before" | "lost after":
                return {"lost": True} | (effect if self.kind == "lost after" else {})
            case "timeout":
                return success | {"takes": round((site.time_limit or 0) + 1, 3)} | effect
        in_flight = success | {"takes": max(site.takes, 1)}
        return in_flight | (effect if self.kind == "cancel after" else {})


def faults_at(site: Site, only: Sequence[str], earlier: Sequence[Fault]) -> Iterator[Fault]:
    is_cancelled = any(fault.cancels_at is not None for fault in earlier)
    for kind in site.words:
        if kind.split()[0] not in only or (kind == "timeout" and site.time_limit is None):
            continue
        if not (is_cancelled and kind.startswith("cancel")):
            yield Fault(site, kind)
