"""What an exploration found, for a person to read."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from surefoot.words import count
from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.testing.exploring.faults import WORDS, Kind
from surefoot_server.testing.exploring.plays import Play, Player


@dataclass(frozen=True, slots=True)
class Counterexample:
    failures: list[str]
    faults: list[str]
    timeline: list[str]
    # A test case that fails in the same way.
    case: dict[str, Json]

    @property
    def text(self) -> str:
        """YAML, to paste under `cases`. Flow style with JSON's scalars keeps every value exact."""
        lines = []
        for key, value in self.case.items():
            if key in ("mocks", "explore"):
                lines += [
                    f"{key}:",
                    *(f"  {_key(name)}: {_flow(it)}" for name, it in value.items()),
                ]
            else:
                lines.append(f"{key}: {_flow(value)}")
        return "- " + "\n  ".join(lines)


@dataclass(slots=True)
class Exploration:
    plays: int = 0
    failing: int = 0
    # Attempts at which no further fault was tried, since it must end like one that was.
    skipped: int = 0
    # Past the limit: how many plays were left out, and from how many faults on.
    left_out: int = 0
    sampled_from: int = 0
    # By step and fault: how the run ends and whether it takes a person, in the plays that have
    # that fault last and as few others as it takes to reach the step.
    endings: dict[str, dict[Kind, set[tuple[str, bool]]]] = field(default_factory=dict)
    # By path without its indexes, the fewest faults with which it takes effect twice.
    doubled: dict[str, str] = field(default_factory=dict)
    # The same for steps that are declared idempotent, which is taken on trust.
    repeated: dict[str, str] = field(default_factory=dict)
    # Every distinct thing that the conditions saw, but for `calls`.
    outcomes: set[str] = field(default_factory=set)
    counterexample: Counterexample | None = None
    _depths: dict[str, int] = field(default_factory=dict)

    def add(self, play: Play, fails: bool) -> None:
        self.plays += 1
        self.failing += fails
        error = play.seen["error"] and play.seen["error"]["code"]
        effects = sorted(play.seen["effects"].items())
        self.outcomes.add(data.sketch([play.seen["status"], play.seen["output"], error, effects]))
        when = ", and ".join(map(str, play.faults)) or "no fault"
        for paths, noted in ((play.doubled, self.doubled), (play.repeated, self.repeated)):
            for path in paths:
                noted.setdefault(re.sub(r"\[\d+\]", "", path), when)
        for fault in play.faults[-1:]:
            if self._depths.setdefault(fault.site.id, len(play.faults)) == len(play.faults):
                cell = self.endings.setdefault(fault.site.id, {}).setdefault(fault.kind, set())
                cell.add((play.seen["status"], play.took_person))

    def lines(self) -> Iterator[str]:
        yield from self._table()
        for path, faults in self.doubled.items():
            yield f"{path} can take effect twice: when {faults}."
        for path, faults in self.repeated.items():
            yield f"{path} relies on `idempotent`, and is repeated with no key: when {faults}."
        if self.left_out:
            faults = count(self.sampled_from, "fault")
            yield f"Left out {count(self.left_out, 'play')}, and all that would follow from them."
            yield f"Of those with {faults} or more, it played an evenly spaced sample."
        if found := self.counterexample:
            several = f"The shortest of the {count(self.failing, 'play')} that fail:"
            yield several if self.failing > 1 else "The one play that fails:"
            yield from (f"  {line}" for line in (*found.faults, "Timeline:", *found.timeline))
            yield "As a case:"

    def _table(self) -> Iterator[str]:
        kinds = [kind for kind in WORDS if any(kind in row for row in self.endings.values())]
        rows = [["step", *kinds]]
        for step, row in self.endings.items():
            cells = (
                sorted(f"{it}{'*' * person}" for it, person in row.get(kind, ())) for kind in kinds
            )
            rows.append(
                [step + "+" * (self._depths[step] > 1), *("/".join(it) or "-" for it in cells)]
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for cells_of_row in rows if kinds else ():
            yield "  ".join(map(str.ljust, cells_of_row, widths)).rstrip()
        shown = " ".join(cell for each in rows for cell in each)
        notes = {"*": "* takes a person", "+": "+ is reached only after another fault"}
        if used := [note for mark, note in notes.items() if mark in shown]:
            yield "   ".join(used)


def counterexample(player: Player, play: Play) -> Counterexample:
    case, effects = player.case, {name: it for name, it in play.seen["effects"].items() if it}
    state = f"status {play.seen['status']}, effects {data.dump(effects)}"
    failures = [
        f"always: {why or f'`{source}` is false'}, with {state}"
        for source, why in play.broken.items()
    ]
    failures = play.mistakes or failures or [f"{path} takes effect twice" for path in play.doubled]

    faults = list(map(str, play.faults))
    written = {
        key: it for key, it in case.written.items() if key not in ("expect", "explore", "events")
    }
    written["name"] = f"{case.name}, when {', and '.join(faults) or 'nothing goes wrong'}"
    faulty = player.mocks_with(play.faults)
    mocked = case.mocks.keys() | faulty.keys()
    unmocked = {it.id for it in play.sites if not (it.is_wait or {it.id, it.path} & mocked)}
    assumed = {step_id: player.usual_answers(step_id, step_id)[0] for step_id in sorted(unmocked)}
    if mocks := written.get("mocks", {}) | assumed | faulty:
        written["mocks"] = mocks
    if events := player.events_with(play.faults):
        written["events"] = [event.written for event in events]
    written["explore"] = {"faults": 0} | ({"always": list(play.broken)} if play.broken else {})
    return Counterexample(failures, faults, play.timeline, {"name": written["name"], **written})


def _flow(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(key)}: {_flow(it)}" for key, it in value.items()) + "}"
    return f"[{', '.join(map(_flow, value))}]" if isinstance(value, list) else data.dump(value)


def _key(name: str) -> str:
    return name if name.isidentifier() and yaml.safe_load(name) == name else json.dumps(name)
