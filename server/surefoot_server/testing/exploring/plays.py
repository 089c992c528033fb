"""One play: the case with some faults written into its mocks and events."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from surefoot_server.data import Json
from surefoot_server.engine import RunRequest
from surefoot_server.expressions import ExpressionError, Sandbox
from surefoot_server.flows.model import Action, Approval, Flow, WaitFor
from surefoot_server.store import SqliteDatabase, Version
from surefoot_server.store.sqlite import connect
from surefoot_server.testing.cases import Act, Case, read_answer
from surefoot_server.testing.exploring.faults import Fault, Site
from surefoot_server.testing.exploring.person import Person
from surefoot_server.testing.exploring.waits import wait_sites
from surefoot_server.testing.harness import Harness
from surefoot_server.testing.mocks import Mocks
from surefoot_server.testing.timeline import timeline
from surefoot_server.testing.virtual_time import START, VirtualClock

# For an action that only a fault leads to, and that the case therefore gives no mock.
_ASSUMED: dict[str, Json] = {"output": {}}
_RESULTS = "SELECT path, tries, json_extract(state, '$.status') || '', output FROM steps"


@dataclass(slots=True)
class Play:
    faults: tuple[Fault, ...]
    sites: list[Site]
    # What conditions see.
    seen: dict[str, Json]
    # How each step ended: the path, the tries, the status and the output.
    step_results: list[tuple[str, ...]]
    took_person: bool
    # The paths at which one step took effect more than once.
    doubled: list[str]
    # As `doubled`, of steps that are declared idempotent and send no key.
    repeated: list[str]
    # The conditions that did not hold, each with the reason if it threw.
    broken: dict[str, str]
    # What is wrong with the case itself.
    mistakes: list[str]
    timeline: list[str]


class Player:
    def __init__(self, case: Case, flows: list[Flow], sandbox: Sandbox) -> None:
        self.case = case
        self.flows = flows
        self._sandbox = sandbox
        versions = [*flows, *(flow for later in case.later_flows() for flow in later)]
        steps = [step for flow in versions for step in flow.all_steps()]
        self._actions = {step.id: step.body for step in steps if isinstance(step.body, Action)}
        self._has_waits = any(isinstance(step.body, Approval | WaitFor) for step in steps)
        # A database with the flows published, which each play copies.
        self._published = b""

    def usual_answers(self, path: str, step_id: str) -> list[dict[str, Json]]:
        answers = self.case.mocks.get(path) or self.case.mocks.get(step_id)
        return [answer.written for answer in answers] if answers else [_ASSUMED]

    def mocks_with(self, faults: Sequence[Fault]) -> dict[str, list[dict[str, Json]]]:
        """As a test file has them, for the paths that have a fault."""
        mocks: dict[str, list[dict[str, Json]]] = {}
        for fault in (it for it in faults if not it.site.is_wait):
            path, number = fault.site.path, fault.site.number
            answers = mocks.setdefault(path, self.usual_answers(path, fault.site.id))
            answers += answers[-1:] * (number + 1 - len(answers))  # The last one repeats.
            answers[number - 1] = fault.answer(answers[number - 1])
        return mocks

    def events_with(self, faults: Sequence[Fault]) -> list[Act]:
        cancels = [
            Act({"at": it.cancels_at, "cancel": True}) for it in faults if it.cancels_at is not None
        ]
        withheld = {index for it in faults for index in it.site.answers or ()}
        events = [it for index, it in enumerate(self.case.events) if index not in withheld]
        return sorted([*events, *cancels], key=lambda event: event.at)

    def play(self, faults: tuple[Fault, ...], with_timeline: bool = False) -> Play:
        clock = VirtualClock()
        answers = {
            step_id: [read_answer(_ASSUMED)]
            for step_id in self._actions.keys() - self.case.mocks.keys()
        }
        faulty = {path: list(map(read_answer, it)) for path, it in self.mocks_with(faults).items()}
        mocks = Mocks(
            {**answers, **self.case.mocks, **faulty}, clock, self._sandbox, self.case.run_script
        )
        return clock.run(self._play(faults, mocks, clock, with_timeline))

    async def _play(
        self, faults: tuple[Fault, ...], mocks: Mocks, clock: VirtualClock, with_timeline: bool
    ) -> Play:
        with closing(connect(":memory:")) as connection:
            if self._published:
                connection.deserialize(self._published)
            harness = Harness(SqliteDatabase.in_memory(connection), mocks, self.case.secrets)
            try:
                if not self._published:
                    await harness.publish(self.flows[::-1])
                    self._published = connection.serialize()
                for flow in self.flows:
                    harness.store.catalog.remember(Version(flow, 1, START))
                return await self._run(faults, harness, mocks, clock, with_timeline)
            finally:
                await harness.close()

    async def _run(
        self,
        faults: tuple[Fault, ...],
        harness: Harness,
        mocks: Mocks,
        clock: VirtualClock,
        with_timeline: bool,
    ) -> Play:
        case = self.case
        await harness.engine.start_up()
        run_id = await harness.engine.start(RunRequest(self.flows[0].name, case.inputs, case.vars))
        person = Person(harness, mocks, run_id)
        watching = asyncio.create_task(person.watch())
        for event in self.events_with(faults):
            await clock.rest(until=START + event.at)
            await person.follow_script(event)
        await clock.rest()
        watching.cancel()

        run, sites = await harness.run(run_id), self._sites(mocks)
        calls = Counter(name for site in sites for name in {site.id, site.path})
        seen = {
            "status": run.status,
            "output": run.output,
            "error": run.error.as_data() if run.error and run.status == "failed" else None,
            "calls": dict.fromkeys(self._actions, 0) | calls,
            "effects": dict.fromkeys(self._actions, 0) | dict(mocks.effects),
        }
        harmless = {site.path for site in sites if site.is_harmless}
        again = [path for path in mocks.doubled if path not in harmless]
        if self._has_waits:
            sites += wait_sites(
                await harness.steps(run, brief=False), [it.written for it in case.events]
            )
            sites.sort(key=lambda site: site.began)
        return Play(
            faults,
            sites,
            seen,
            await harness.store.database.fetch(_RESULTS),
            took_person=bool(person.acts),
            doubled=[path for path in again if not mocks.doubled[path]],
            repeated=[path for path in again if mocks.doubled[path]],
            broken=await self._broken(seen),
            mistakes=mocks.faults,
            timeline=timeline(run, await harness.steps(run)) if with_timeline else [],
        )

    def _sites(self, mocks: Mocks) -> list[Site]:
        sites, numbers = [], Counter[str]()
        for sent in mocks.attempts:
            numbers[sent.path] += 1
            attempt, defaults = sent.attempt, self._actions[sent.step_id].defaults
            limit = (
                None
                if attempt.deadline is None
                else round(attempt.deadline - attempt.started_at, 3)
            )
            began, is_harmless = (
                round(attempt.started_at - START, 3),
                bool(defaults and defaults.idempotent),
            )
            sites.append(
                Site(
                    sent.path,
                    numbers[sent.path],
                    sent.step_id,
                    began,
                    limit,
                    sent.answer.takes,
                    is_harmless,
                )
            )
        return sites

    async def _broken(self, seen: dict[str, Json]) -> dict[str, str]:
        broken = {}
        for condition in self.case.explore.always if self.case.explore else ():
            try:
                if not await self._sandbox.test(condition, seen, now=START, seed=""):
                    broken[condition.source] = ""
            except ExpressionError as error:
                broken[condition.source] = error.message
        return broken
