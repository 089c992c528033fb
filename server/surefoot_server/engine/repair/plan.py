"""Deciding what a resume changes, or refusing it. Nothing here changes a record."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from surefoot_server.engine.kinds import was_partly_delivered
from surefoot_server.engine.repair.decisions import Decisions, has_succeeded
from surefoot_server.engine.repair.forecast import Forecast
from surefoot_server.engine.repair.layout import INDEX, Key, Layout, Place
from surefoot_server.engine.state import Resume, RunRecord, StepRecord
from surefoot_server.flows.kinds import ACTIONS
from surefoot_server.problems import Problem, Refused, refusal

_MOST_LISTED = 1000
_MOST_PROBLEMS = 20


@dataclass(slots=True)
class Plan:
    decisions: Decisions
    forecast: Forecast
    # Loops that are to check that their finished iterations still have the same items.
    checked_loops: set[Key]

    def summary(self, version: int) -> str:
        """The fields of `ResumePlan` in orchestrator.proto, as JSON."""
        decisions, entered = self.decisions, self.forecast.entered
        kept = [
            key[0]
            for key, record in decisions.records.items()
            if (record.finished or has_succeeded(record))
            and not (key in entered or key in decisions.rerun or key in decisions.given)
            and _current_place(decisions.new, key)
        ]
        lists = {
            "kept": kept,
            "will_run": self.forecast.will_run,
            "given": [path for path, _ in decisions.given],
            "forgotten": [path for path, _ in decisions.forgotten],
        }
        counts = {"kept_count": len(kept), "will_run_count": len(self.forecast.will_run)}
        listed = {name: paths[:_MOST_LISTED] for name, paths in lists.items()}
        return json.dumps({"version": max(version, 0), **listed, **counts})


def make_plan(
    run: RunRecord, old: Layout, new: Layout, records: Mapping[Key, StepRecord], command: Resume
) -> Plan:
    """Raises Refused."""
    decisions = Decisions(old, new, records)
    _refuse_unknown_names(records, [*command.rerun, *command.outputs, *command.forget])
    if run.failed_undo and (command.rerun or old.outline() != new.outline()):
        message = "the run is halfway through its undos, so only those can change"
        hint = "Resume it on a version with the same steps, or set the failed undo step's output."
        raise refusal("not_resumable", message, hint)
    named = _take_names(run, decisions, command)
    _check_successes(decisions, command)
    forecast = Forecast(decisions)
    for key in named:
        if key not in forecast.reached:
            raise _out_of_reach(key[0])
    if run.failed_undo:
        armed = (it.path for it in records.values() if it.layers.undo and it.layers.undo.armed)
        forecast.will_run = [f"undo of {path}" for path in armed][::-1]
        forecast.entered.clear()
    elif run.error and (key := (run.error.path, run.error.tries)) not in decisions.given:
        place = new.locate(key[0])
        forecast.will_run += [key[0]] if place and place.is_side else []
    loops = {
        key
        for key in forecast.entered & decisions.begun - decisions.rerun
        if records[key].kind == "loop" and not _is_named(key[0], command.forget)
    }
    return Plan(decisions, forecast, loops)


def _take_names(run: RunRecord, decisions: Decisions, command: Resume) -> list[Key]:
    """Gives the records that were named, and that the walk has to come to."""
    named, unused = [], {*command.rerun, *command.outputs}
    for key, record in decisions.records.items():
        names = unused and {key[0], INDEX.sub("", key[0])} & {*command.rerun, *command.outputs}
        if not names or (place := decisions.new.locate(key[0])) is None:
            continue
        output = command.outputs.get(key[0])
        if place.is_side:  # Only the one that failed the run is gone back to.
            if output is not None and run.error and key == (run.error.path, run.error.tries):
                decisions.given[key] = output
                unused.discard(key[0])
        elif place.tries == record.tries and not run.failed_undo:
            if output is not None:
                decisions.given[key] = output
            elif names.intersection(command.rerun):
                decisions.rerun.add(key)
            else:
                continue
            named.append(key)
            decisions.reentered.update(it for it in place.around if it in decisions.records)
    for name in unused:
        if not any(_is_named(path, [name]) for path, _ in named):
            raise _out_of_reach(name)
    return named


def _check_successes(decisions: Decisions, command: Resume) -> None:
    """No success that is unsafe to repeat may run again, unless the command names it."""
    problems: dict[str, Problem] = {}
    restarted = set(decisions.rerun)
    for key, record in decisions.records.items():
        if (before := decisions.old.locate(record.path)) is None:
            continue  # An earlier resume has let it go.
        after = decisions.new.locate(record.path)
        places = [before, after] if after else [before]
        if record.finished or has_succeeded(record):
            decisions.begun.update(it for place in places for it in place.around)
        if key in restarted or key in decisions.given:
            continue
        is_inside = not before.is_side and any(restarted.intersection(it.around) for it in places)
        if is_inside:
            decisions.rerun.add(key)
        is_lost = after is None or after.tries not in (record.tries, before.tries)
        if record.layers.undo and record.layers.undo.armed and not (after and after.step.undo):
            fault = "has an undo that the new version lacks"
        elif not _is_unsafe_success(record, after):
            continue
        elif is_lost:
            fault = "is not safe to repeat, and the new version has no step in its place"
        elif is_inside:
            fault = "is not safe to repeat, and is inside a step that is to run again"
        else:
            continue
        paths = [record.path, *(path for path, _ in before.around)]
        if any(_is_named(path, command.forget) for path in paths):
            decisions.forgotten.append(key)
        elif len(problems) < _MOST_PROBLEMS:
            name = INDEX.sub("", record.path)
            hint = f"If it may run twice, or is gone for good, add --forget {name}."
            message = f"step {record.path} has succeeded, {fault}"
            problems.setdefault(name, Problem("unsafe_resume", message, hint, step=record.path))
    if problems:
        raise Refused(*problems.values())


def _is_unsafe_success(record: StepRecord, after: Place | None) -> bool:
    if record.kind not in ACTIONS or record.succeeded == "cached" or record.layers.redo:
        return False
    declared = record.declarations
    written = after.step.declarations if after else None
    is_denied = written and declared and not written.over(declared).repeatable
    is_safe = declared and declared.repeatable and not is_denied
    return not is_safe and (has_succeeded(record) or was_partly_delivered(record))


def _current_place(layout: Layout, key: Key) -> Place | None:
    place = layout.locate(key[0])
    return place if place and place.tries == key[1] else None


def _is_named(path: str, names: Collection[str]) -> bool:
    """A name without indexes stands for every iteration."""
    return bool(names) and (path in names or INDEX.sub("", path) in names)


def _refuse_unknown_names(records: Collection[Key], names: Collection[str]) -> None:
    known = {name for path, _ in records if names for name in (path, INDEX.sub("", path))}
    for name in names:
        if name not in known:
            raise refusal("unknown_step", f"the run has not reached a step '{name}'")


def _out_of_reach(path: str) -> Refused:
    hint = "Name a step of the version that is to run. An output in a loop needs its index."
    return refusal("not_resumable", f"the resumed run would not come to step {path}", hint)
