"""Starts runs while faults strike, lets all calm down, and then plays the operator."""

import asyncio
import json
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass

import aiohttp

from surefoot import Conflict
from tests.chaos.faults import GRACE
from tests.chaos.flows import GROUP, RUNS_AT_ONCE
from tests.chaos.promises import Request
from tests.chaos.senders import EVENT_HOOK, SECRET, Senders
from tests.services.polling import eventually

# A run that has not come to rest this long after the last fault is reported as stuck.
_PATIENCE = 90
# Ten runs start before each fault, and five as it strikes.
_RUNS_BEFORE, _RUNS_DURING = 10, 5
# The seconds after a run's start within which its event is sent, so that either may come first.
_EVENT_WITHIN = 3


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
    # How many requests were refused, and how many webhooks went unanswered.
    tries: Counter
    calm: Snapshot
    reconciled: Snapshot
    requests: list[Request]
    most_at_once: dict


def queued_behind_a_person(runs):
    """The ids of those that cannot begin, since each of their places is kept for a person."""
    kept = Counter(run.labels.get("group") for run in runs.values() if run.needs_person)
    return {
        run.id
        for run in runs.values()
        if run.status == "queued" and run.labels and kept[run.labels["group"]] >= RUNS_AT_ONCE
    }


async def run_trial(
    shell, deploy, counters, random, flows, plan, webhook_share=0.5, runs_per_fault=_RUNS_BEFORE
):
    """`deploy` is one of `deployments`, and `plan(random, deployment)` gives the faults."""
    shell.env["SUREFOOT_SECRET_HOOK"] = SECRET
    async with deploy(shell) as deployment, aiohttp.ClientSession() as http:
        client, senders = deployment.client, Senders(deployment, http, random)
        for name, keys in flows.items():
            hooks = [{"webhook": name, "secret": "HOOK"}, *[EVENT_HOOK] * (name == "awaits")]
            await client.publish_source(json.dumps({"name": name, "triggers": hooks} | keys))
        faults = plan(random, deployment)
        names, requests = [name for name in flows if name != "notice"], []

        def new_run(after):
            name, number, by_webhook = random.choice(names), len(requests), random.random()
            requests.append(Request(name, time.time() + after))
            return start(name, number, by_webhook < webhook_share, after, random.random())

        async def start(name, number, by_webhook, after, lateness):
            await asyncio.sleep(after)
            send = senders.by_webhook if by_webhook else senders.by_api
            run_id = await send(name, {"n": number})
            if name == "awaits":
                await asyncio.sleep(lateness * _EVENT_WITHIN)
                send = senders.event_by_webhook if by_webhook else senders.event_by_api
                await send({"n": number, "group": number // GROUP})
            return run_id

        async def none_is_down():
            return all([one.status != "down" async for one in client.executors()])

        accepted = await _storm(counters, random, faults, new_run, runs_per_fault)
        await eventually(none_is_down)
        calm = await _at_rest(client, counters, accepted)
        await _reconcile(client, calm)
        reconciled = await _at_rest(client, counters, accepted)
        return Trial(faults, senders.tries, calm, reconciled, requests, counters.most_at_once)


async def _storm(counters, random, faults, new_run, runs_per_fault):
    """Each fault has a wave of runs before it, and waits for a side effect to begin."""
    starts, recovering = [], {}

    def wave(count, within):
        starts.extend(tasks.create_task(new_run(random.uniform(0, within))) for _ in range(count))

    async with asyncio.TaskGroup() as tasks:
        for fault in faults:
            if fault.victim in recovering:
                await recovering[fault.victim]
            wave(runs_per_fault, within=1)
            await asyncio.sleep(random.uniform(0.2, 0.8))
            counters.arrived.clear()
            with suppress(TimeoutError):  # Everything may be down, and then it strikes anyway.
                await asyncio.wait_for(counters.arrived.wait(), 3)
            recovering[fault.victim] = tasks.create_task(fault.happen())
            wave(_RUNS_DURING, within=0.3)
    return [start.result() for start in starts]


async def _at_rest(client, counters, accepted):
    """A late result can move a run that needed a person, so rest has to last a grace period."""
    deadline, before = time.monotonic() + _PATIENCE, None
    while True:
        runs = {run.id: run async for run in client.runs() if not run.parent_run_id}
        behind = queued_behind_a_person(runs)
        resting = all(run.ended or run.needs_person or run.id in behind for run in runs.values())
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
