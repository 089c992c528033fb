"""Generated flows with undos, events, limits and notices. SEEDS=2000 tries more of them."""

import itertools
import json
import random

import pytest

from surefoot_server.engine.state import Cancel
from tests.engine.generating import Fates, Generator
from tests.engine.rig import Rig, listed
from tests.engine.test_properties import SEEDS, Story, sandbox, seeds  # noqa: F401
from tests.flows.building import GET, POST
from tests.services.databases import postgres  # noqa: F401

PER = 7.003


class UndoingGenerator(Generator):
    """`do` is an action that is not safe to repeat, and `undo_ID` takes ID back."""

    def _flow(self, name, steps, repeated):
        document = super()._flow(name, steps, repeated)
        if self._chance(0.4):
            document["finally"] = [{"id": "get_last", "http": GET, "continue_on_error": True}]
        if self._chance(0.4):
            document["on_needs_person"] = [{"id": "tell", "http": POST}]
        if self._chance(0.3):
            document |= {"concurrency": {}, "labels": {"flow": name}}
        return document

    def _step(self, depth, repeated):
        if self._chance(0.07):
            return self._wait_for()
        step = super()._step(depth, repeated)
        if "http" in step and self._chance(0.15):
            step["sensitive"] = True
        if "flow" in step and self._chance(0.3):
            step["undo"] = [{"id": f"undo_{step['id']}", "http": POST}]
        return step

    def _wait_for(self):
        step = {"id": self._id("event"), "wait_for": {"event": "e"}}
        if self._chance(0.3):
            step["wait_for"]["timeout"] = self._seconds(1, 30)
            step["continue_on_error"] = self._chance(0.5)
        return step

    def loop(self, depth, repeated):
        tolerate = self.random.choice([{}, {}, {"tolerate": 1}, {"tolerate": "70%"}])
        return super().loop(depth, repeated) | tolerate

    def _action(self, repeated, retry):
        if self._chance(0.3):
            return super()._action(repeated, retry)
        step = {"id": self._id("do"), "http": POST}
        step["undo"] = [{"id": f"undo_{step['id']}", "http": POST, "with": {"of": "${{ result }}"}}]
        if self._chance(0.2):
            step["recovery"] = "fail"
        if self._chance(0.3):
            step |= {"concurrency": {"key": "k"}, "with": {"alone": True}}
        if self._chance(0.3):
            step["rate_limit"] = {"key": "k", "max": 1, "per": PER}
            step["with"] = step.get("with", {}) | {"paced": True}
        return step


def has(work, mark):
    return work.step_id.startswith("do") and mark in json.loads(work.assignment.inputs_json)


class UndoingStory(Story):
    events_sent = 0

    async def _act(self):
        rig, run = self.rig, self.rig.run(self.id)
        steps = rig.records(self.id)
        if run.failed_undo and run.ended_at and not any(step.undecided for step in steps):
            if run.undo_resumes > 30:
                return await rig.send(Cancel(run.id, no_undo=True))
            return await rig.commands.resume(run.id)
        if run.cancelling:
            self.cancel_at = float("inf")
        if any(step.wait and step.wait.reason == "event" for step in steps):
            self.events_sent = number = self.events_sent + 1
            await rig.request(lambda key: rig.harness.engine.send_event("e", "", number, [key]))
            # Strands that were woken at one instant would race from then on.
            await rig.rest(0.01307)
            return True
        return await super()._act()

    def successes(self, path):
        works = enumerate(self.rig.executors.sent.get(path, ()), 1)
        return [
            work
            for number, work in works
            if work.result.kind == "success" or self.verdicts.get((path, number)) == "succeeded"
        ]

    def check_undos(self, status):
        """Judges by what the executors were sent and people said, and by no record."""
        for path in list(self.rig.executors.sent):
            prefix, slash, name = path.rpartition("/")
            if not name.startswith("do"):
                continue
            done, undone = self.successes(path), self.successes(f"{prefix}{slash}undo_{name}")
            if self.gave_up or self._may_be_replaced(prefix):
                assert len(undone) <= len(done), path
            elif status in ("failed", "cancelled"):
                assert len(undone) == len(done), path
            else:
                assert len(done) - len(undone) in (0, 1), path
            for works in (done, undone):
                assert len({work.assignment.step_key for work in works}) == len(works), path

    def _may_be_replaced(self, prefix):
        """Whether a step that called its flow has an `undo` of its own."""
        return any(
            part.partition("[")[0] in flow.undos
            for part in prefix.split("/")
            for flow in self.flows
        )

    def check_limits(self):
        arrivals = self.rig.executors.arrivals
        for work, (_, unended) in arrivals.items():
            assert not (has(work, "alone") and any(has(other, "alone") for other in unended))
        paced = [at for work, (at, _) in arrivals.items() if has(work, "paced")]
        assert all(later - earlier > PER - 0.002 for earlier, later in itertools.pairwise(paced))

    def check_events(self):
        """Each one was taken by one step, or is still kept."""
        steps = listed(self.rig.store.history.steps(self.rig.run(self.id), 0))
        waits = [step for step in steps if step.record.id.startswith("event")]
        taken = [int(step.output_json) for step in waits if step.record.status == "success"]
        kept = self.rig.query("SELECT root, data FROM events")
        assert not any(root for root, _ in kept)
        found = [*taken, *(json.loads(data) for _, data in kept)]
        assert sorted(found) == list(range(1, self.events_sent + 1))

    def _result(self):
        result = super()._result()
        self.gave_up = self.rig.run(self.id).no_undo
        self.check_undos(result["run"][0])
        self.check_limits()
        self.check_events()
        return result


def story_of(seed, sandbox, most_walks=1000, url=None):  # noqa: F811
    chance = random.Random(seed)
    rig = Rig(sandbox, Fates(seed), most_walks, url)
    story = UndoingStory(rig, UndoingGenerator(seed).flows(), seed, chance.randint(0, 2))
    if chance.random() < 0.25:
        story.cancel_at = chance.uniform(0, 60)
    return story


@pytest.mark.parametrize("seed", seeds(0.5))
def test_each_success_is_undone_once_however_often_the_walk_is_lost(seed, sandbox):  # noqa: F811
    chance = random.Random(seed)
    story = story_of(seed, sandbox, most_walks=chance.choice([1, 1000]))
    story.rig.crashes = {n: chance.choice(["before", "after", *[None] * 10]) for n in range(600)}
    assert story.play() == story_of(seed, sandbox).play()


@pytest.mark.parametrize("seed", seeds(0.1))
def test_so_it_is_on_postgresql(seed, sandbox, postgres):  # noqa: F811
    story, chance = story_of(seed, sandbox, url=postgres.url), random.Random(seed)
    story.rig.crashes = {n: chance.choice(["before", "after", *[None] * 10]) for n in range(600)}
    assert story.play() == story_of(seed, sandbox).play()


# These two are short, and between them reach an undo, `finally`, a notice, an event and each limit.
@pytest.mark.parametrize("seed", [39, 68] if SEEDS <= 80 else seeds(0.04))
def test_a_crash_at_any_commit_changes_nothing(seed, sandbox):  # noqa: F811
    calm = story_of(seed, sandbox)
    expected = calm.play()
    for commit, side in itertools.product(range(2, calm.rig.commits + 1), ["before", "after"]):
        story = story_of(seed, sandbox)
        story.rig.crashes = {commit: side}
        assert story.play() == expected, f"after a crash {side} commit {commit}"
