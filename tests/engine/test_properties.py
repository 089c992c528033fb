"""What holds of every flow, whatever fails. SEEDS=2000 in the environment tries more of them."""

import asyncio
import itertools
import math
import os
import random
import re
from contextlib import closing
from dataclasses import dataclass, field

import pytest

from surefoot_server.expressions import Expression, Sandbox
from tests.engine.generating import Fates, Generator, TiedGenerator
from tests.engine.rig import Rig
from tests.services.databases import postgres  # noqa: F401

SEEDS = int(os.environ.get("SEEDS", "40"))
FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
_NOTHING = {"id": "nothing", "transform": None}


class _Unhurried(Sandbox):
    """As in production, other strands and commits go on while an expression is worked out."""

    async def evaluate(self, value, *arguments, **keys):
        for _ in range(3 * isinstance(value, Expression)):
            await asyncio.sleep(0)
        return await super().evaluate(value, *arguments, **keys)


@pytest.fixture(scope="module")
def sandbox():
    with closing(_Unhurried(blocking=True)) as sandbox:
        yield sandbox


def seeds(share=1.0):
    return range(FIRST_SEED, FIRST_SEED + int(SEEDS * share))


@dataclass
class Story:
    """One run to its end, with people who approve, reconcile, resume and cancel as a seed says."""

    rig: Rig
    flows: list
    seed: int
    resumes: int = 0
    cancel_at: float = math.inf
    # So by default people decide some things while other branches are still at work.
    look_every: float = 17.0001
    # What people said of the nth attempt at a path, and the attempts made by each resume.
    verdicts: dict = field(default_factory=dict)
    resumed_after: set = field(default_factory=set)

    def play(self):
        return self.rig.play(self._play)

    async def _play(self):
        rig = self.rig
        crashes, rig.crashes = rig.crashes, {}
        self.id = await rig.start(*self.flows)
        rig.crashes = crashes
        looks = itertools.count()
        while rig.run(self.id).ended_at is None:
            assert next(looks) < 3000, f"the run is stuck: {rig.run(self.id).waits}"
            await rig.rest(self.look_every)
            while await self._act():
                await rig.rest(0)
        sent = rig.calls.total()
        await rig.rest()
        assert rig.calls.total() == sent, "an attempt began after the run had ended"
        assert all(step.exit for step in rig.records(self.id))
        assert not rig.query("SELECT id FROM runs WHERE ended_at IS NULL")
        assert not rig.query("SELECT * FROM inbox")
        undecided = {step.holder for step in rig.records(self.id) if step.undecided}
        assert {holder for (holder,) in rig.query("SELECT holder FROM permits")} <= undecided
        assert rig.harness.engine.walking == 0
        return self._result()

    async def _act(self):
        rig, run = self.rig, self.rig.run(self.id)
        if run.ended_at is None and rig.elapsed > self.cancel_at:
            return await rig.commands.cancel(run.id)
        steps = sorted(rig.records(run.id), key=lambda step: step.position)
        for step in steps:
            if step.undecided:
                return await self._reconcile(step)
        for step in steps:
            if step.wait and step.wait.reason == "approval":
                rejected = random.Random(f"{self.seed} {step.path}").random() < 0.2
                return await rig.commands.approve(run.id, step.path, rejected, "", "")
        if run.status == "failed" and run.resumes - run.handler_retries < self.resumes:
            self.resumed_after |= set(rig.calls.items())
            return await rig.commands.resume(run.id)
        return None

    def _reconcile(self, step):
        key = step.path, self.rig.calls[step.path]
        verdict = random.Random(f"{self.seed} {key}").choice(["succeeded", "failed", "retry"])
        if verdict == "retry" and (step.exit or step.declarations.recovery == "fail"):
            verdict = "failed"
        self.verdicts[key] = verdict
        return self.rig.commands.reconcile(
            self.id, step.path, len(step.attempts), verdict, "reconciled", ""
        )

    def _result(self):
        run = self.rig.run(self.id)
        assert run.error is None or run.error.code not in ("internal_error", "damaged_record")
        steps = {
            (step.path, step.tries): (step.status, step.retry_ended, step.ended_at)
            for step in self.rig.records(self.id)
        }
        return {
            "run": (run.status, run.output, run.error),
            "calls": dict(self.rig.calls),
            "steps": steps,
        }

    def check_repeats(self):
        """Judges by what the executors were sent, and trusts none of the engine's records."""
        for path, works in self.rig.executors.sent.items():
            prefix, _, name = path.rpartition("/")
            kind = re.match("[a-z]+", name)[0]
            if kind in ("get", "ask"):
                continue
            asks = self.rig.executors.sent.get(f"{prefix}/ask_{name}".lstrip("/"), [])
            answers = [ask.answer.output.value for ask in asks if ask.result.kind == "success"]
            for number, work in enumerate(works[:-1], 1):
                verdict = self.verdicts.get((path, number))
                if work.result.kind == "success":
                    verdict = "succeeded"
                elif work.result.effect != "unknown":
                    verdict = "failed"
                elif verdict is None:
                    assert answers, f"{path} was sent again after an unknown outcome"
                    verdict = "succeeded" if answers.pop(0) else "retry"
                if kind != "put":
                    assert verdict != "succeeded", f"{path} was sent again after a success"
                if kind == "post" and verdict == "failed":
                    assert (path, number) in self.resumed_after, f"{path} was retried unasked"


def story_of(seed, sandbox, most_walks=1000, url=None, **top):
    flows, chance = Generator(seed).flows(**top), random.Random(seed)
    story = Story(Rig(sandbox, Fates(seed), most_walks, url), flows, seed, chance.randint(0, 2))
    if chance.random() < 0.15:
        story.cancel_at = chance.uniform(0, 60)
    return story


@pytest.mark.parametrize("seed", seeds())
def test_a_run_ends_and_repeats_nothing_unsafe(seed, sandbox):
    story = story_of(seed, sandbox, timeout=random.Random(seed).choice([7, 20, 1800]))
    story.play()
    story.check_repeats()


@pytest.mark.parametrize("seed", seeds(0.5))
def test_left_alone_a_run_ends_or_says_that_it_needs_a_person(seed, sandbox):
    rig = Rig(sandbox, Fates(seed))

    async def left_alone():
        run_id = await rig.start(*Generator(seed).flows())
        await rig.rest()
        run, steps = rig.run(run_id), rig.records(run_id)
        if run.ended_at is None:
            asks = any(step.wait and step.wait.reason == "approval" for step in steps)
            assert run.needs_person
            assert run.status == ("waiting" if asks else "outcome_unknown")
            assert asks or any(step.undecided for step in steps)

    rig.play(left_alone)


@pytest.mark.parametrize("seed", seeds(0.3))
def test_a_loop_gives_the_same_whatever_its_waves_and_timing(seed, sandbox):
    def result(at_once, timing):
        generator = Generator(seed, timed=False)
        body = {"id": "body", "scope": generator.strand(1, repeated=False)}
        if seed % 2:  # Or few loops would get far.
            body["continue_on_error"] = "index !== 5"
        loop = {"items": list(range(6)), "steps": [body], "stop_when": f"index === {seed % 7}"}
        loop |= {"mode": "parallel", "at_once": at_once} if at_once else {}
        flows = generator.flows([{"id": "each", "loop": loop}], on_error=[_NOTHING])
        rig = Rig(sandbox, Fates(seed, timing))
        return Story(rig, flows, seed, look_every=math.inf).play()["run"]

    in_sequence = result(None, 0)
    for at_once, timing in [(2, 1), (4, 2), (20, 3)]:
        assert result(at_once, timing) == in_sequence


@pytest.mark.parametrize("seed", seeds(0.5))
def test_dropping_a_run_at_every_wait_changes_nothing(seed, sandbox):
    assert story_of(seed, sandbox, most_walks=1).play() == story_of(seed, sandbox).play()


@pytest.mark.parametrize("seed", seeds(0.1))
def test_a_crash_at_any_commit_changes_nothing(seed, sandbox):
    calm = story_of(seed, sandbox)
    expected = calm.play()
    for commit, side in itertools.product(range(2, calm.rig.commits + 1), ["before", "after"]):
        story = story_of(seed, sandbox)
        story.rig.crashes = {commit: side}
        assert story.play() == expected, f"after a crash {side} commit {commit}"
        story.check_repeats()


@pytest.mark.parametrize("seed", seeds(0.5))
def test_nor_do_many_crashes_some_of_them_during_recovery(seed, sandbox):
    story, chance = story_of(seed, sandbox), random.Random(seed)
    story.rig.crashes = {n: chance.choice(["before", "after", None, None]) for n in range(2000)}
    assert story.play() == story_of(seed, sandbox).play()
    story.check_repeats()


@pytest.mark.parametrize("seed", seeds(0.5))
def test_whoever_wins_a_race_a_crashing_run_ends_and_repeats_nothing_unsafe(seed, sandbox):
    chance = random.Random(seed)
    flows = TiedGenerator(seed).flows(timeout=chance.choice([2, 5, 1800]))
    rig = Rig(sandbox, Fates(seed, timing=None), most_walks=chance.choice([1, 1000]))
    rig.crashes = {n: chance.choice(["before", "after", *[None] * 8]) for n in range(2000)}
    story = Story(rig, flows, seed, resumes=2, cancel_at=chance.uniform(0, 200), look_every=2)
    status, _, _ = story.play()["run"]
    assert status != "cancelled" or rig.elapsed > story.cancel_at
    story.check_repeats()


@pytest.mark.parametrize("seed", seeds(0.025))
def test_on_postgresql_a_crash_at_any_commit_changes_nothing(seed, sandbox, postgres):  # noqa: F811
    calm = story_of(seed, sandbox, url=postgres.url)
    expected = calm.play()
    assert expected == story_of(seed, sandbox).play()
    for commit, side in itertools.product(range(2, calm.rig.commits + 1), ["before", "after"]):
        story = story_of(seed, sandbox, url=postgres.url)
        story.rig.crashes = {commit: side}
        assert story.play() == expected, f"after a crash {side} commit {commit}"
        story.check_repeats()


@pytest.mark.parametrize("seed", seeds(0.1))
def test_nor_do_many_crashes_on_postgresql(seed, sandbox, postgres):  # noqa: F811
    story, chance = story_of(seed, sandbox, url=postgres.url), random.Random(seed)
    story.rig.crashes = {n: chance.choice(["before", "after", *[None] * 4]) for n in range(2000)}
    assert story.play() == story_of(seed, sandbox).play()
    story.check_repeats()
