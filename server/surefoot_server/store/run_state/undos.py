"""The undos that a run has prepared and armed."""

from functools import partial

from surefoot_server.data import Json
from surefoot_server.engine.state import ArmedUndo, StepRecord
from surefoot_server.store import rows, undos
from surefoot_server.store.codec import UNREADABLE, read_value
from surefoot_server.store.run_state.records import Records


class Undos(Records):
    def prepare_undo(self, step: StepRecord, part: str, seen: Json) -> None:
        self._write(undos.prepare(step, part, self._rows().value(seen)))

    def arm_undo(self, step: StepRecord, result: Json) -> None:
        self._write(undos.arm(step, self._next_change(), self._rows().value(result)))

    def disarm_undo(self, step: StepRecord) -> None:
        self._write(undos.disarm(step))

    def disarm_undos(self, part: str, after: int) -> None:
        self._operate(partial(undos.disarm_all, root=self.root.id, part=part, after=after))

    async def next_undo(self, part: str, after: int, before: int | None) -> ArmedUndo | None:
        for row in await undos.latest(self._database, self.root.id, part, after, before or 2**62):
            try:
                seen, result = (
                    read_value(self._reveal([text], sealed, large)[0], large)
                    for large, text, sealed in (row[3:6], row[6:9])
                )
            except UNREADABLE:
                raise rows.damaged_step(row[1]) from None
            return ArmedUndo(row[0], row[1], row[2], seen, result)
        return None
