"""Someone who knows the truth, and does what a run needs of a person."""

import asyncio
from contextlib import suppress

from surefoot_server import data
from surefoot_server.engine.kinds.reconciliation import is_suspended
from surefoot_server.engine.ports import sleep
from surefoot_server.engine.state import Reconcile, Resume, RunRecord, StepRecord, Verdict
from surefoot_server.problems import Refused
from surefoot_server.testing.cases import Act
from surefoot_server.testing.harness import Harness
from surefoot_server.testing.mocks import Mocks
from surefoot_server.testing.playing import act

_REACTS_AFTER = 1.0
# For an undo whose mock always fails, or a step whose mock is always lost.
_MOST_ACTS = 20


class Person:
    def __init__(self, harness: Harness, mocks: Mocks, run_id: str) -> None:
        self.acts = 0
        self._harness = harness
        self._mocks = mocks
        self._run_id = run_id
        # The case's answers to approvals which a fault has kept from being asked yet.
        self._early: list[Act] = []

    async def follow_script(self, event: Act) -> None:
        """After a fault the case's events may no longer fit the run, which is no mistake."""
        try:
            await act(self._harness, self._run_id, event)
        except Refused:
            if "approve" in event.written or "reject" in event.written:
                self._early.append(event)

    async def watch(self) -> None:
        changed, store = asyncio.Event(), self._harness.store
        with (
            store.watch(f"run {self._run_id}", changed),
            store.watch(f"steps {self._run_id}", changed),
        ):
            while self.acts < _MOST_ACTS:
                await changed.wait()
                changed.clear()
                stored = await store.history.run(self._run_id, brief=True)
                assert stored
                if stored.undecided or self._early or _undo_failed(stored.record):
                    await self._look(stored.record)

    async def _look(self, run: RunRecord) -> None:
        history, engine = self._harness.store.history, self._harness.engine
        asked = {it.record.path async for it in history.steps(run, needs=["approval"], brief=True)}
        for event in list(self._early):
            if (event.written.get("approve") or event.written["reject"]) in asked:
                self._early.remove(event)
                await self.follow_script(event)

        undecided = [it.record async for it in history.steps(run, needs=["reconcile"], brief=True)]
        # A step that is still asking the other system needs nobody yet.
        waiting = [
            it for it in undecided if not is_suspended(it) or (it.wait and it.wait.needs_person)
        ]
        if waiting or (_undo_failed(run) and not undecided):
            await sleep(self._mocks.clock, _REACTS_AFTER)
            with suppress(Refused):
                await engine.send(await self._verdict(waiting[0]) if waiting else Resume(run.id))
                self.acts += 1

    async def _verdict(self, step: StepRecord) -> Reconcile:
        run = await self._harness.run(self._run_id)
        truths = [await self._mocks.truth_of(it) for it in step.unknown_attempts]
        took_effect, output = next((it for it in truths if it[0]), (False, None))
        verdict: Verdict = "retry" if is_suspended(step) and not run.cancelling else "failed"
        verdict = "succeeded" if took_effect else verdict
        attempt, output_json = len(step.attempts), data.dump(output)
        return Reconcile(run.id, step.path, attempt, verdict, output_json, tries=step.tries)


def _undo_failed(run: RunRecord) -> bool:
    return run.status == "failed" and run.error is not None and run.error.code == "undo_failed"
