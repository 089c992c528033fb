"""Holding new runs back: behind the run before them, or behind a circuit breaker."""

from surefoot_server.engine.records import Breaker, Hold, RunRecord, Wait
from surefoot_server.engine.scheduler import Scheduler
from surefoot_server.flows.model import CircuitBreaker

_BATCH = 500


class Admission:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._records = scheduler.world.records
        self._clock = scheduler.world.clock
        # The flows that may have held runs.
        self._holding: set[str] = set()
        scheduler.on_end = self._on_end

    def admit(self, run: RunRecord, first: bool = False) -> None:
        run.held, run.waits, run.needs_person = None, [], False
        breaker = self._open_breaker(run.flow)
        if previous := self._still_ahead_of(run):
            self._hold(run, "previous_run", f"run {previous.id} has not ended")
        elif breaker is None:
            self._scheduler.wake(run, first)
        elif self._has_probe(breaker):
            self._hold(run, "circuit_breaker", f"run {breaker.probe} has to succeed first")
        else:
            breaker.probe = run.id
            self._records.save_breaker(breaker)
            message = f"{breaker.failures} runs in a row have failed"
            run.waits = [Wait("circuit_breaker", until=breaker.open_until, message=message)]
            self._holding.add(run.flow)
            self._scheduler.wake_at(run, breaker.open_until)

    def review(self, flow: str) -> None:
        """Lets go of the flow's runs that need no longer be held. Safe to call at any time."""
        self._holding.add(flow)
        self._scheduler.tasks.spawn(self._review(flow))

    async def _review(self, flow: str) -> None:
        while True:
            await self._records.commit()
            ready = self._records.held_runs(flow, "previous_run", _BATCH)
            breaker = self._open_breaker(flow)
            if breaker is None or not self._has_probe(breaker):
                ready += self._records.held_runs(flow, "circuit_breaker", 1 if breaker else _BATCH)
            if breaker is None:
                self._release_probe(self._records.breaker(flow))
            if not ready:
                return
            for run in map(self._records.run, ready):
                if run and run.damaged:
                    self._records.set_aside(run.id)
                elif run and run.held:
                    self.admit(run)

    def _on_end(self, run: RunRecord) -> None:
        if setting := self._setting(run.flow):
            self._count(run, setting)
        if run.flow in self._holding:
            self.review(run.flow)

    def _count(self, run: RunRecord, setting: CircuitBreaker) -> None:
        if run.status == "cancelled" or (run.error and run.error.code == "approval_rejected"):
            return
        breaker = self._records.breaker(run.flow)
        if run.status == "failed":
            breaker.failures += 1
            if breaker.failures >= setting.failures:
                breaker.open_until = self._clock.now() + setting.cooldown
        elif breaker.failures:
            breaker.failures, breaker.open_until = 0, None
        else:
            return
        self._records.save_breaker(breaker)

    def _still_ahead_of(self, run: RunRecord) -> RunRecord | None:
        while run.previous_run and (previous := self._records.run(run.previous_run)):
            if previous.status != "cancelled":
                return previous if previous.ended_at is None else None
            run.previous_run = previous.previous_run  # It may have been waiting for one itself.
        return None

    def _setting(self, flow: str) -> CircuitBreaker | None:
        version = self._records.latest_version(flow)
        return self._records.flow(flow, version).circuit_breaker if version else None

    def _open_breaker(self, flow: str) -> Breaker | None:
        if self._setting(flow) is None:
            return None
        breaker = self._records.breaker(flow)
        return None if breaker.open_until is None else breaker

    def _has_probe(self, breaker: Breaker) -> bool:
        probe = self._records.run(breaker.probe) if breaker.probe else None
        return probe is not None and probe.ended_at is None

    def _release_probe(self, breaker: Breaker) -> None:
        """The breaker closed while this run was still waiting out the cooldown."""
        if breaker.probe:
            probe, breaker.probe = self._records.run(breaker.probe), ""
            self._records.save_breaker(breaker)
            if probe and probe.status == "queued":
                self._scheduler.wake(probe)

    def _hold(self, run: RunRecord, hold: Hold, why: str) -> None:
        # A solo scheduler would never advance the run that this one waits for.
        run.hold(hold, Wait(hold, message=why, needs_person=self._scheduler.solo))
        self._holding.add(run.flow)
        self._records.save_run(run)
