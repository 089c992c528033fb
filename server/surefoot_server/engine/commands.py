"""What people and programs can do to runs.

A command changes records and returns at once; its caller commits. Those that search for steps see
commits only, so their caller commits first as well.
"""

from collections.abc import Mapping

from surefoot_server.data import Json
from surefoot_server.engine import unknown
from surefoot_server.engine.admission import Admission
from surefoot_server.engine.ids import new_run_id
from surefoot_server.engine.linker import Linker
from surefoot_server.engine.records import Arguments, Decision, RunRecord, StepRecord, Verdict, Wait
from surefoot_server.engine.scheduler import Scheduler
from surefoot_server.flows.inputs import bind_inputs
from surefoot_server.problems import refusal


class Commands:
    def __init__(self, scheduler: Scheduler, server_vars: Mapping[str, Json]) -> None:
        self.scheduler = scheduler
        self.admission = Admission(scheduler)
        self.linker = Linker(scheduler.world)
        self._records = scheduler.world.records
        self._clock = scheduler.world.clock
        self._server_vars = dict(server_vars)

    def take_up_runs(self) -> None:
        """Goes on with all that the last orchestrator left, and from then on with what is due."""
        self.scheduler.start()
        for flow in self._records.flows_with_held_runs():
            self.admission.review(flow)

    def run(self, run_id: str) -> RunRecord:
        run = self._records.run(run_id)
        if run is None:
            raise refusal("unknown_run", f"there is no run '{run_id}'")
        return run

    def start(
        self,
        name: str,
        inputs: Json,
        variables: dict[str, Json],
        *,
        started_by: str = "api",
        no_cache: bool = False,
        version: int = 0,
        previous_run: str = "",
        hold: Wait | None = None,
    ) -> RunRecord:
        """`hold` keeps the run for a person to release, as after a restore from a backup."""
        flow, version, subflow_versions = self.linker.link(name, version)
        arguments = Arguments(bind_inputs(flow, inputs), variables, self._server_vars)
        now = self._clock.now()
        run_id = new_run_id(now)
        run = RunRecord(run_id, run_id, name, version, now, started_by)
        run.subflow_versions = subflow_versions
        run.no_cache, run.previous_run = no_cache, previous_run
        self._records.save_run(run)
        self._records.save_arguments(run, arguments)
        if hold:
            run.hold("backup", hold)
        else:
            self.admission.admit(run, first=True)
        return run

    def replay(self, run_id: str) -> RunRecord:
        run = self._whole(run_id)
        self._refuse_undecided(run, [s for s in self._undecided(run) if _is_unknown(s)], "replayed")
        arguments = self._records.arguments(run)
        if arguments.masked:
            message = "this subflow's inputs held a secret, which was not stored"
            raise refusal("not_replayable", message, f"Replay run {run.root} instead.")
        return self.start(
            run.flow, arguments.inputs, arguments.vars, started_by="replay", no_cache=run.no_cache
        )

    def cancel(self, run_id: str) -> RunRecord:
        run = self.run(run_id)
        if run.ended_at is None:
            run.cancelling = True
            self._wake(run)
            self.scheduler.adopt(self.run(run.root))
        elif run.status != "cancelled":
            raise refusal("run_ended", f"run {run_id} has already ended as {run.status}")
        return run

    def resume(self, run_id: str) -> RunRecord:
        run = self._whole(run_id)
        if run.parent:
            raise refusal("not_resumable", "this run is a subflow", f"Resume run {run.root}.")
        if run.held == "backup":
            self.admission.admit(run)
            return run
        if run.status != "failed":
            message = f"only a failed run can be resumed, and this one is {run.status}"
            raise refusal("not_resumable", message)
        self._refuse_undecided(run, self._undecided(run), "resumed")
        run.reopen()
        self._wake(run)
        return run

    def approve(self, run_id: str, path: str, rejected: bool, by: str, comment: str) -> RunRecord:
        run = self.run(run_id)
        step = self._step(run, path)
        expired = step.deadline is not None and step.deadline <= self._clock.now()
        waiting = step.wait and step.wait.reason == "approval" and step.answer is None
        if not waiting or expired or self.run(run.root).cancelling:
            raise refusal("not_waiting", f"step {path} is not waiting for an approval")
        step.answer = {"rejected": rejected, "by": by or None, "comment": comment or None}
        self._records.save_step(step)
        self._wake(self.run(step.run))
        return run

    def reconcile(
        self, run_id: str, path: str, attempt: int, verdict: Verdict, output: Json, note: str
    ) -> RunRecord:
        run = self.run(run_id)
        step = next((s for s in self._undecided(run) if s.path == run.prefix + path), None)
        if step is None:
            status = self._step(run, path).status
            raise refusal("not_undecided", f"step {path} has no outcome to decide: it is {status}")
        if attempt != len(step.attempts):
            message = f"the undecided attempt of {path} is {len(step.attempts)}, not {attempt}"
            raise refusal("not_undecided", message)
        if verdict == "retry" and (not unknown.is_suspended(step) or self.run(run.root).cancelling):
            hint = "Reconcile it as failed. Then replay the run or, if it failed, resume it."
            raise refusal("run_ended", f"step {path} has ended, so it cannot be retried", hint)
        decision = Decision(verdict, "person", self._clock.now(), note, output)
        unknown.decide(self.scheduler, step, decision)
        self._wake(self.run(step.run))
        return run

    def _wake(self, run: RunRecord) -> None:
        """Until the walk has looked, nobody may take the run for one that still needs a person."""
        root = self.run(run.root)
        while True:
            if root.held != "backup" or root.cancelling:
                run.needs_person = False
            self._records.save_run(run)
            if not run.parent:
                return self.scheduler.wake(run)
            run = self.run(run.parent)

    def _whole(self, run_id: str) -> RunRecord:
        run = self.run(run_id)
        if run.damaged:
            raise refusal("damaged_record", f"the record of run {run_id} cannot be read")
        return run

    def _step(self, run: RunRecord, path: str) -> StepRecord:
        step = self._records.last_step_at(run.root, run.prefix + path)
        if step is None:
            raise refusal("unknown_step", f"run {run.id} has not reached a step '{path}'")
        return step

    def _undecided(self, run: RunRecord) -> list[StepRecord]:
        steps = self._records.undecided_steps(run.root)
        return [step for step in steps if step.undecided and step.path.startswith(run.prefix)]

    def _refuse_undecided(self, run: RunRecord, steps: list[StepRecord], done: str) -> None:
        if steps:
            path = steps[0].path.removeprefix(run.prefix)
            message = f"the run cannot be {done} until the outcome of step {path} is decided"
            raise refusal("undecided_outcome", message, "Reconcile that step first.")


def _is_unknown(step: StepRecord) -> bool:
    """As against a partly delivered email, whose outcome is known."""
    return step.attempts[-1].effect == "unknown"
