"""Generated flows are edited between a failure and a resume, several times over.

Each action sends the number of the work that it does, which stays through renames and moves.
`SEEDS=N` tries more.
"""

import copy
import itertools
import json
import os
import random
import re
from collections import Counter

import pytest

from surefoot_server.engine.state import Resume
from surefoot_server.problems import Refused
from tests.engine.rig import Rig, fails, gives
from tests.flows.building import flow

SEEDS = int(os.environ.get("SEEDS", "120"))


class Project:
    """A flow and its subflow, as plain data."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = itertools.count()
        self.flaky = set()
        self.inner = self.steps(1, calls=False)
        self.main = [*self.steps(2), self.action(flaky=True), self.action()]

    def action(self, flaky=False, safe=False):
        work = next(self.numbers)
        method = "GET" if safe or self.random.random() < 0.3 else "POST"
        if flaky or self.random.random() < 0.2:
            self.flaky.add(work)
        http = {"url": f"http://127.0.0.1/{work}", "method": method}
        return {"id": f"a{work}", "http": http, "retry": False}

    def steps(self, depth, calls=True):
        return [self.step(depth, calls) for _ in range(self.random.randint(1, 3))]

    def step(self, depth, calls):
        kind = self.random.randrange(12) if depth else -1
        if not 0 <= kind <= (6 if calls else 5):
            return self.action()
        inside = lambda: self.steps(depth - 1, calls)  # noqa: E731
        bodies = [
            lambda: {"scope": inside()},
            lambda: {"if": {"when": "true", "then": inside()}},
            lambda: {"parallel": {"left": inside(), "right": inside()}},
            lambda: {"loop": {"items": [1, 2], "steps": inside()}},
            lambda: {"scope": [self.action(True, safe=True)], "retry": {"extra_attempts": 1}},
            lambda: {"scope": inside(), "on_error": {"steps": inside(), "then": "continue"}},
            lambda: {"flow": "inner"},
        ]
        return {"id": f"g{next(self.numbers)}", **bodies[kind]()}

    def lists(self, node):
        """Every list of steps."""
        if isinstance(node, list) and node and isinstance(node[0], dict):
            yield node
        if isinstance(node, list | dict):
            for child in node.values() if isinstance(node, dict) else node:
                yield from self.lists(child)

    def edit(self):
        pick = self.random.choice
        steps = pick([*self.lists(self.main), *self.lists(self.inner)])
        at, how = (
            self.random.randrange(len(steps)),
            pick(["add", "remove", "rename", "move", "wrap"]),
        )
        if how == "add":
            steps.insert(at, self.action())
        elif how == "rename":
            steps[at]["id"] = f"r{next(self.numbers)}"
        elif how == "wrap":
            steps[at] = {"id": f"g{next(self.numbers)}", "scope": [steps[at]]}
        elif len(steps) > 1:
            moved = steps.pop(at)
            if how == "move":
                inner = [] if "inner" in json.dumps(moved) else [*self.lists(self.inner)]
                target = pick([*self.lists(self.main), *inner])
                target.insert(self.random.randint(0, len(target)), moved)
                for each in itertools.chain(*self.lists(self.main), *self.lists(self.inner)):
                    if "scope" in each and "POST" in json.dumps(each) + json.dumps(moved):
                        each.pop("retry", None)

    def flows(self):
        return [flow(*copy.deepcopy(self.inner), name="inner"), flow(*copy.deepcopy(self.main))]


class Service(dict):
    """Answers by the work asked for, and counts the successes that are unsafe to repeat."""

    def __init__(self, project):
        self.project, self.failures, self.answer = project, Counter(), None
        self.done = []

    def get(self, _):
        return [self.answer]

    def watch(self, executors):
        call = executors.call

        def answering(name, step, attempt, assignment, recorder):
            config = json.loads(assignment.config_json)
            work = int(config["url"].rpartition("/")[2])
            self.failures[work] += 1
            is_down = work in self.project.flaky and self.failures[work] <= 2
            self.answer = fails() if is_down else gives(work)
            if not is_down and config.get("method") == "POST":
                self.done.append((work, step.path))
            return call(name, step, attempt, assignment, recorder)

        executors.call = answering


def play(seed, sandbox):
    """Gives how each resume went."""
    project = Project(seed)
    service, outcomes = Service(project), Counter()
    rig = Rig(sandbox, service)
    service.watch(rig.executors)

    async def repair(run_id):
        for _ in range(project.random.randint(1, 3)):
            project.edit()
        await rig.publish(project.flows())
        reached = sorted(rig.steps(run_id))
        rerun = project.random.sample(reached, 1) if project.random.random() < 0.3 else []
        command = Resume(run_id, version=0, rerun=rerun)
        while True:
            try:
                command.dry_run = True
                foreseen = json.loads(await rig.send(command))
                break
            except Refused as refused:
                outcomes[code := refused.problems[0].code] += 1
                if code == "unsafe_resume":
                    command.forget += [re.sub(r"\[\d+\]", "", it.step) for it in refused.problems]
                else:
                    assert (code, bool(command.rerun)) == ("not_resumable", True)
                    command.rerun = []

        def is_named(path):
            return path in command.rerun or re.sub(r"\[\d+\]", "", path) in command.forget

        service.done = [(work, path) for work, path in service.done if not is_named(path)]
        before, calls, command.dry_run = list(service.done), Counter(rig.calls), False
        await rig.send(command)
        await rig.rest()
        for work, path in service.done[len(before) :]:
            # Other iterations and other calls of the subflow do that work at paths of their own.
            for earlier in (it for done, it in before if done == work):
                assert earlier != path and bare(earlier) == bare(path), (seed, earlier, path)
        ran = set(rig.calls - calls)
        assert not ran & set(foreseen["kept"]), seed
        outcomes["resumed"] += 1
        outcomes["kept"] += bool(before)

    async def story():
        run_id = await rig.start(*project.flows()[::-1])
        await rig.rest()
        for _ in range(4):
            if (run := rig.run(run_id)).status != "failed":
                break
            assert run.error.code == "broken", (seed, run.error)
            try:
                await repair(run_id)
            except Refused as refused:  # The edit left a flow that cannot be published.
                assert refused.problems[0].code in ("unsafe_retry", "invalid_flow"), seed
                break

    rig.play(story)
    return outcomes


def bare(path):
    """The step's own id, and in how many loops it is."""
    last = path.rpartition("/")[2]
    return last.partition("[")[0], last.count("["), path.count("/")


@pytest.mark.parametrize("part", range(2))
def test_no_unsafe_success_runs_again_unless_it_was_named(sandbox, part):
    outcomes = sum((play(seed, sandbox) for seed in range(part, SEEDS, 2)), Counter())
    assert outcomes["kept"] > SEEDS / 4 and outcomes["unsafe_resume"] > SEEDS / 20, outcomes
