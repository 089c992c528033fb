"""What people and programs can do to a run.

Each command loads what it needs, and then checks and changes it with no await in between.
"""

from msgspec.structs import replace

from surefoot_server.engine.kinds import reconciliation
from surefoot_server.engine.ports import RunState
from surefoot_server.engine.scheduling.new_runs import NewRuns, RunRequest
from surefoot_server.engine.scheduling.repairs import Repair
from surefoot_server.engine.scheduling.scheduler import Scheduler
from surefoot_server.engine.state import (
    ApprovalState,
    Approve,
    Cancel,
    Command,
    Decision,
    Reconcile,
    Replay,
    Resume,
    RunRecord,
    StepRecord,
)
from surefoot_server.problems import refusal
from surefoot_server.secrets import MissingKey


class Commands:
    def __init__(self, scheduler: Scheduler, new_runs: NewRuns) -> None:
        self._scheduler = scheduler
        self._new_runs = new_runs
        self._clock = scheduler.ports.clock

    async def carry_out(self, state: RunState, command: Command) -> str:
        """Gives the id of the run that it changed or made, or raises Refused."""
        run = await _run(state, command.run)
        if state.missing_key and not isinstance(command, Cancel):
            raise MissingKey
        match command:
            case Cancel():
                await self._cancel(state, run, command.no_undo)
            case Resume(dry_run=True):
                await _check_resumable(state, _whole(run), command)
                return (await self._repair(state, command)).summary()
            case Resume():
                await self._resume(state, _whole(run), command)
            case Replay():
                return await self._replay(state, _whole(run), command)
            case Approve():
                await self._approve(state, run, command)
            case Reconcile():
                await self._reconcile(state, run, command)
        return run.id

    async def _cancel(self, state: RunState, run: RunRecord, no_undo: bool) -> None:
        lineage = await _lineage(state, run.id)
        if no_undo and run.failed_undo and run.ended_at is not None:  # Someone gives up on it.
            await _go_on_from_failed_undo(state, run)
        if run.ended_at is None:
            run.cancelling, run.no_undo = True, no_undo or run.no_undo
            self._wake(state, lineage)
        elif run.status != "cancelled":
            raise refusal("run_ended", f"run {run.id} has already ended as {run.status}")

    async def _resume(self, state: RunState, run: RunRecord, command: Resume) -> None:
        if run.hold == "backup" and not command.repairs:
            run.hold, run.waits = None, []
            return self._wake(state, [run])
        await _check_resumable(state, run, command)
        repair = await (await self._repair(state, command)).change() if command.repairs else None
        if run.failed_undo:
            await _go_on_from_failed_undo(state, run)
            run.undo_resumes += 1
        else:
            run.reopen()
        if repair:
            repair()
        if run.concurrency:
            run.claims = [replace(run.concurrency, overflow="stay")]
            run.admitted, run.status = False, "queued"
        return self._wake(state, [run])

    async def _repair(self, state: RunState, command: Resume) -> Repair:
        return await Repair.prepare(self._scheduler.ports, self._new_runs.linker, state, command)

    async def _replay(self, state: RunState, run: RunRecord, command: Replay) -> str:
        arguments, root = await state.arguments(run), state.root
        if arguments.incomplete:
            message = "this subflow's inputs held a secret, which was not stored"
            raise refusal("not_replayable", message, f"Replay run {root.id} instead.")
        request = RunRequest(
            run.flow,
            await state.load(arguments.inputs),
            arguments.vars,
            version=command.version or min(run.version, 0),
            subflow_drafts={name: at for name, at in run.subflow_versions.items() if at < 0},
            started_by="replay",
            trial=run.trial,
            no_cache=root.no_cache,
            secret_names=root.secret_names,
            labels=run.labels,
            scheduled_for=run.scheduled_for,
            backfill=run.backfill,
        )
        new = await self._new_runs.prepare(request)
        # A partly delivered email is undecided too, but its outcome is known.
        undecided = await _undecided(state, run)
        unknown = [step for step in undecided if step.attempts[-1].effect == "unknown"]
        _refuse_undecided(run, unknown, "replayed")
        _refuse_replayed(run, command.again)

        new.record.replay_of, new.record.wake_at = run.id, new.record.created_at
        run.replayed_as.append(new.record.id)
        if run.parent:
            root.subflow_replays.append(new.record.id)
            state.save_run(root)
        state.save_run(run)
        state.add_top_level_run(new)
        return new.record.id

    async def _approve(self, state: RunState, run: RunRecord, command: Approve) -> None:
        step = await _last_try(state, run, command.path)
        lineage = await _lineage(state, step.run)
        not_waiting = f"step {command.path} is not waiting for an approval"
        is_cancelled = any(each.cancelling for each in lineage) and not step.is_cleanup
        if not step.awaits_approval or is_cancelled or command.resumes not in (None, step.resumes):
            raise refusal("not_waiting", not_waiting)
        approval = step.state(ApprovalState)
        if approval.deadline is not None and approval.deadline <= self._clock.now():
            raise refusal("not_waiting", not_waiting)
        if command.tries not in (None, run.relative_tries(step.tries)):
            raise refusal("not_waiting", f"step {command.path} has been asked again since")
        approval.answer = command.answer
        state.save_step(step)
        self._wake(state, lineage)

    async def _reconcile(self, state: RunState, run: RunRecord, command: Reconcile) -> None:
        path, last = command.path, await _last_try(state, run, command.path)
        lineage = await _lineage(state, last.run)
        steps = [step for step in await _undecided(state, run) if step.path == last.path]
        if not steps:
            message = f"step {path} has no outcome to decide: it is {last.status}"
            raise refusal("not_undecided", message)
        meant = (it for it in steps if command.tries in (None, run.relative_tries(it.tries)))
        if (step := next(meant, None)) is None:
            raise refusal("not_undecided", f"the undecided outcome of {path} is of another try")
        if command.attempt != len(step.attempts):
            message = f"the undecided attempt of {path} is {len(step.attempts)}"
            raise refusal("not_undecided", f"{message}, not {command.attempt}")
        goes_on = step.is_cleanup or not state.root.cancelling
        can_retry = reconciliation.is_suspended(step) and goes_on
        if command.verdict == "retry" and not can_retry:
            hint = "Reconcile it as failed. Then replay the run or, if it failed, resume it."
            raise refusal("run_ended", f"step {path} has ended, so it cannot be retried", hint)

        output = reconciliation.keep_output(state, step, command.output_json)
        decision = Decision(command.verdict, "person", self._clock.now(), command.note)
        reconciliation.decide(state, step, decision, output)
        self._wake(state, lineage)

    def _wake(self, state: RunState, lineage: list[RunRecord]) -> None:
        """Until the walk has looked, nobody may take the run for one that still needs a person."""
        for run in lineage:
            is_held = state.root.hold == "backup" and not state.root.cancelling
            if not is_held and run.ended_at is None:
                run.needs_person = False
            state.save_run(run)
        self._scheduler.wake(state)


async def _run(state: RunState, run_id: str) -> RunRecord:
    run = await state.run(run_id)
    if run is None:
        raise refusal("unknown_run", f"there is no run '{run_id}'")
    return run


async def _check_resumable(state: RunState, run: RunRecord, command: Resume) -> None:
    if run.parent:
        raise refusal("not_resumable", "this run is a subflow", f"Resume run {run.root}.")
    undecided = await _undecided(state, run)
    if run.status != "failed":
        message = f"only a failed run can be resumed, and this one's status is `{run.status}`"
        raise refusal("not_resumable", message)
    if command.ended_at not in (None, run.ended_at):
        message = "the run has been resumed since, and has failed again"
        raise refusal("not_resumable", message, "Look at the new failure first.")
    _refuse_undecided(run, undecided, "resumed")
    _refuse_replayed(run, command.again)


async def _lineage(state: RunState, run_id: str) -> list[RunRecord]:
    runs = [await _run(state, run_id)]
    while runs[-1].parent:
        runs.append(await _run(state, runs[-1].parent))
    return runs


async def _go_on_from_failed_undo(state: RunState, root: RunRecord) -> None:
    """Puts the run and its subflows back as they were, so that a walk comes to that undo again."""
    assert root.failed_undo
    runs = [(await _run(state, run_id), was) for run_id, was in root.failed_undo.runs.items()]
    for step in await state.find_steps("unended"):
        if step.status == "cancelled":
            step.status = "running"
            state.save_step(step)
    for run, was in runs:
        run.status, run.ended_at, run.error, run.stop = "running", None, was.error, was.stop
        run.timed_out, run.worked = was.timed_out, 0
        state.save_run(run)
    root.failed_undo = None


async def _last_try(state: RunState, run: RunRecord, path: str) -> StepRecord:
    tries = await state.steps_at(run.prefix + path)
    if not tries:
        raise refusal("unknown_step", f"run {run.id} has not reached a step '{path}'")
    return tries[-1]


async def _undecided(state: RunState, run: RunRecord) -> list[StepRecord]:
    steps = await state.find_steps("undecided")
    return [step for step in steps if step.path.startswith(run.prefix)]


def _whole(run: RunRecord) -> RunRecord:
    if run.damaged:
        raise refusal("damaged_record", f"the record of run {run.id} cannot be read")
    return run


def _refuse_undecided(run: RunRecord, steps: list[StepRecord], done: str) -> None:
    if steps:
        path = steps[0].path.removeprefix(run.prefix)
        message = f"the run cannot be {done} until the outcome of step {path} is decided"
        raise refusal("undecided_outcome", message, "Reconcile that step first.")


def _refuse_replayed(run: RunRecord, again: bool) -> None:
    if (replays := run.replayed_as + run.subflow_replays) and not again:
        what = "it" if run.replayed_as else "a subflow of it"
        message = f"run {run.id} would do its work twice: {what} was replayed as {replays[0]}"
        raise refusal("already_replayed", message, "Give --again if that is meant.")
