"""What the next walk will come to, as far as records can tell. It evaluates nothing."""

from surefoot_server.engine.repair.decisions import Decisions, has_succeeded
from surefoot_server.engine.repair.layout import Key
from surefoot_server.engine.state import IfState, StepRecord
from surefoot_server.flows.model import ErrorPath, If, Loop, Step, Steps, Subflow, descend

_BODY_ROLES = ("body", "then", "else", "branch")
# The output of these is only that of the steps inside them.
_GROUPS = ("scope", "if", "parallel")


class Forecast:
    """It adds to `reentered` each finished group that has gained a step."""

    def __init__(self, decisions: Decisions) -> None:
        self.will_run: list[str] = []
        # The records that the walk comes to, and those of them that it does not pass over.
        self.reached: set[Key] = set()
        self.entered: set[Key] = set()
        self._decisions = decisions
        self._first_undone: dict[str, int] = {}
        for record in decisions.records.values():
            if record.layers.redo:
                self._first_undone.setdefault(record.run, record.position)
        self._visit(decisions.new.flow.steps, "", "", "")

    def _visit(self, steps: Steps, prefix: str, indexes: str, tries: str) -> None:
        decisions = self._decisions
        for step in steps:
            key = prefix + step.id + indexes, tries
            if (record := decisions.records.get(key)) is None:
                self._enter(step, key, prefix, indexes)
                continue
            self.reached.add(key)
            if key in decisions.given:
                continue
            if self._has_gained_a_step(step, record):
                decisions.reentered.add(key)
            is_redone = self._is_redone(key, record)
            path = step.on_error if record.layers.in_error_path else None
            if isinstance(path, ErrorPath) and key not in decisions.rerun:
                if is_redone or not record.finished:
                    self.entered.add(key)
                    self._visit(path.steps, prefix, indexes, tries)
                if not path.rejoins:
                    return
            elif is_redone or not (record.finished or has_succeeded(record)):
                self.entered.add(key)
                self._enter(step, key, prefix, indexes)

    def _enter(self, step: Step, key: Key, prefix: str, indexes: str) -> None:
        decisions, body = self._decisions, step.body
        record, inside = decisions.records.get(key), decisions.new.tries_inside(step, key)
        blocks = {(role, name): steps for role, name, steps in step.blocks() if role in _BODY_ROLES}
        if isinstance(body, Loop):
            self._loop(body, key, prefix, indexes)
        elif isinstance(body, Subflow) and record:
            self._visit(decisions.new.subflows[body.name].steps, f"{key[0]}/", "", inside)
        elif not blocks:
            self.will_run.append(key[0])
        else:
            choice = record.kind_state if record and key not in decisions.rerun else None
            if isinstance(body, If) and isinstance(choice, IfState) and key in decisions.begun:
                del blocks["else" if choice.took_then else "then", ""]
            for steps in blocks.values():
                self._visit(steps, prefix, indexes, inside)

    def _loop(self, loop: Loop, key: Key, prefix: str, indexes: str) -> None:
        record, tries = self._decisions.records.get(key), key[1]
        progress = record.loop if record else None
        index = progress.done if record and progress and not self._is_redone(key, record) else 0
        while any(
            (f"{prefix}{step.id}{indexes}[{index}]", tries) in self._decisions.records
            for step in descend(loop.steps)
        ):
            self._visit(loop.steps, prefix, f"{indexes}[{index}]", tries)
            index += 1
        if progress is None or progress.total is None or index < progress.total:
            self._visit(loop.steps, prefix, f"{indexes}[*]", tries)

    def _is_redone(self, key: Key, record: StepRecord) -> bool:
        if record.layers.redo or key in self._decisions.rerun or key in self._decisions.reentered:
            return True
        follows_an_undo = record.position > self._first_undone.get(record.run, record.position)
        return follows_an_undo and record.kind in (*_GROUPS, "transform")

    def _has_gained_a_step(self, step: Step, record: StepRecord) -> bool:
        if step.kind not in _GROUPS or record.kind != step.kind or record.succeeded != "success":
            return False
        before = self._decisions.old.locate(record.path)
        known = {it.id for it in descend((before.step,))} if before else set()
        return any(it.id not in known for it in descend((step,)))
