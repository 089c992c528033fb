"""Starts runs while faults strike, lets all calm down, and then plays the operator."""

import asyncio
import time
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from surefoot import Conflict, NotFound
from tests.chaos.faults import GRACE, LEASE
from tests.recovery.processes import executor_process, server_process
from tests.recovery.runs import executors_are
from tests.services.orchestrator import publish

# A run that has not come to rest this long after the last fault is reported as stuck.
_PATIENCE = 90


@dataclass
class Snapshot:
    """What Surefoot says, and what the counting servers saw."""

    accepted: list[str]
    runs: dict  # The top-level runs, by id.
    to_reconcile: set[str]
    steps: dict  # For each run, its steps that have a side effect, by key.
    seen: dict


@dataclass
class Trial:
    faults: list
    calm: Snapshot
    reconciled: Snapshot


async def run_trial(shell, counters, random, *, flows, plan, runs_per_fault, executors=2):
    async with AsyncExitStack() as stack:
        kinds = ("http", "sql", "email")
        workers = [
            await stack.enter_async_context(executor_process(shell, *kinds, name=f"executor{n}"))
            for n in range(executors)
        ]
        terms = (f"--lease={LEASE}", f"--grace={GRACE}")
        server = await stack.enter_async_context(server_process(shell, *terms, executors=workers))
        client = server.client
        for name, steps in flows.items():
            await publish(client, name, *steps)

        faults = plan(random, server, workers)
        names = [name for name in flows if name != "notice"]
        accepted = await _storm(client, counters, random, faults, names, runs_per_fault)
        await executors_are(client, *["up"] * executors)
        calm = await _at_rest(client, counters, accepted)
        await _reconcile(client, calm)
        return Trial(faults, calm, await _at_rest(client, counters, accepted))


async def _storm(client, counters, random, faults, names, runs_per_fault):
    """Each fault has a wave of runs before it, and waits for a side effect to begin."""
    starts, recovering = [], {}

    async def start(name, number, after):
        await asyncio.sleep(after)
        return (await client.start(name, {"n": number})).id

    async with asyncio.TaskGroup() as tasks:
        for fault in faults:
            if fault.victim in recovering:
                await recovering[fault.victim]
            for _ in range(runs_per_fault):
                wave = start(random.choice(names), len(starts), random.uniform(0, 1))
                starts.append(tasks.create_task(wave))
            await asyncio.sleep(random.uniform(0.2, 0.8))
            counters.arrived.clear()
            with suppress(TimeoutError):  # Everything may be down, and then it strikes anyway.
                await asyncio.wait_for(counters.arrived.wait(), 3)
            recovering[fault.victim] = tasks.create_task(fault.happen())
    return [start.result() for start in starts]


async def _at_rest(client, counters, accepted):
    """A late result can move a run that needed a person, so rest has to last a grace period."""
    deadline, before = time.monotonic() + _PATIENCE, None
    while True:
        for run_id in accepted:
            with suppress(NotFound, TimeoutError):
                await asyncio.wait_for(client.wait(run_id), max(deadline - time.monotonic(), 0))
        runs = {run.id: run async for run in client.runs() if not run.parent_run_id}
        resting = all(run.ended or run.needs_person for run in runs.values())
        if (resting and runs == before) or time.monotonic() > deadline:
            break
        before = runs
        await asyncio.sleep(GRACE)

    steps = defaultdict(dict)
    for run_id in runs:
        async for step in client.steps(run_id):
            if step.kind in ("http", "sql", "email") and step.id != "count" and step.inputs:
                steps[run_id][step.inputs["with"]["key"]] = step
    listed = {run.id async for run in client.runs(to_reconcile=True)}
    return Snapshot(accepted, runs, listed, steps, counters.seen())


async def _reconcile(client, calm):
    """Looks each unknown outcome up at the server, as an operator would."""
    for run_id, steps in calm.steps.items():
        for key, step in steps.items():
            if step.undecided:
                verdict = "succeeded" if key in calm.seen else "retry"
                with suppress(Conflict):  # A late result came first.
                    await client.reconcile(run_id, step.path, verdict, attempt=len(step.attempts))
