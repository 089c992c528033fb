"""Flows, and what befalls their actions, made from a seed."""

import itertools
import random
from dataclasses import replace

from surefoot_server.flows import flow_from_data
from tests.engine.rig import LOST, fails, gives
from tests.flows.building import GET, POST

_KINDS = ["action"] * 6 + ["transform", "fail", "approval"]
_GROUPS = ["scope", "scope", "parallel", "parallel", "loop", "loop", "if", "flow"]


# By a computed name, since publishing refuses many plain reads of what a loop or a branch sets.
N = "vars[inputs.name ?? 'n']"


class Generator:
    """An action's id says what it declares: `get` is idempotent, `put` is safe to retry, and
    `post` is neither, though `again` is one that writes `retry`. `ask_ID` asks about ID.

    `timed` allows all that makes a result depend on timing: limits, races and caches.
    """

    def __init__(self, seed, timed=True):
        self.random = random.Random(seed)
        self.timed = timed
        self.subflows = []
        self._numbers = itertools.count()

    def flows(self, steps=None, **top):
        document = self._flow("top", steps or self.steps(3, repeated=False), False) | top
        return [flow_from_data(each) for each in (document, *self.subflows)]

    def steps(self, depth, repeated):
        """`repeated`: something around them has `retry`."""
        return [self._step(depth, repeated) for _ in range(self.random.randint(1, 3))]

    def strand(self, depth, repeated):
        """It begins by taking time, so that no two strands race within one instant."""
        first = {"id": self._id("get"), "http": GET}
        return [first, *self.steps(depth, repeated)[:2]]

    def _chance(self, share):
        return self.random.random() < share

    def _id(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _seconds(self, low, high):
        return round(self.random.uniform(low, high), 3)

    def _flow(self, name, steps, repeated):
        document = {"name": name, "vars": {"n": 0}, "steps": steps}
        if self._chance(0.4):
            note = {"id": "note", "transform": f"${{{{ [error.code, {N}] }}}}", "wait_after": 5}
            document["on_error"] = {"steps": [note], "retry_if": "true"}
        return document

    def _step(self, depth, repeated):
        kind = self.random.choice(_GROUPS if depth and self._chance(0.5) else _KINDS)
        step, retry = {"id": self._id(kind + "_")}, self._chance(0.35)
        inside = depth - 1, repeated or (retry and kind in ("scope", "flow"))
        match kind:
            case "fail":
                return step | {"fail": {"code": "on_purpose", "message": "m"}}
            case "approval":
                limit = {"timeout": self._seconds(1, 30)} if self.timed and retry else {}
                return step | {"approval": {"message": "m", **limit}}
            case "if":
                when = self.random.choice(["true", "false", f"{N} % 2 === 0"])
                lists = {"then": self.steps(*inside), "else": self.steps(*inside)}
                return step | {"if": {"when": when, **lists}}
            case "parallel" if self.timed:
                return step | {"parallel": {name: self.strand(*inside) for name in "xy"}}
            case "loop" | "parallel":
                return step | {"loop": self.loop(*inside)}
            case "scope":
                step["scope"] = self.steps(*inside)
            case "flow":  # Its ids start again, so they repeat from flow to flow.
                outer, self._numbers = self._numbers, itertools.count()
                steps, self._numbers = self.steps(*inside), outer
                step["flow"] = f"child{len(self.subflows)}"
                self.subflows.append(self._flow(step["flow"], steps, inside[1]))
            case "transform":
                step["transform"] = f"${{{{ {N} }}}}"
            case "action":
                step = self._action(repeated, retry)
        if retry:
            only_if = self.random.choice(["true", "error.code !== 'broken'"])
            step["retry"] = {"extra_attempts": 1, "delay": self._seconds(1, 9), "only_if": only_if}
        return step | self._settings(step, depth, repeated)

    def loop(self, depth, repeated):
        loop = {"items": list(range(self.random.randint(1, 3)))}
        if self._chance(0.6):
            loop |= {"mode": "parallel", "at_once": 2}
        if self._chance(0.3):
            loop["stop_when"] = "index === 0"
        return loop | {"steps": self.strand(depth, repeated)}

    def _action(self, repeated, retry):
        unsafe = "again" if retry else "post"
        prefix = self.random.choice(["get", "put"] if repeated else ["get", "put", unsafe, unsafe])
        step = {"id": self._id(prefix), "http": GET if prefix == "get" else POST}
        if self._chance(0.3):
            step["with"] = {"n": f"${{{{ {N} }}}}"}
        if prefix == "put":
            step["safe_to_retry"] = True
        if prefix != "get" and self._chance(0.5):
            ask = {"ask": {"id": f"ask_{step['id']}", "http": GET}, "took_effect": "result"}
            step["recovery"] = self.random.choice(["fail", ask])
        return step

    def _settings(self, step, depth, repeated):
        choose, settings = self.random.choice, {}
        if self._chance(0.15):
            settings["set"] = {"n": f"${{{{ {N} + 1 }}}}"}
        if self._chance(0.05):
            settings["skip_if"] = "true"
        if self._chance(0.25):
            settings["wait_after"] = self._seconds(1, 20)
        if self._chance(0.3):
            settings["continue_on_error"] = choose([True, "error.code !== 'down'"])
        elif self._chance(0.3):
            path = {"steps": self.steps(max(depth - 2, 0), repeated)}
            rejoining = path | {"then": "continue"}
            settings["on_error"] = choose(["stop", "other_branches", path["steps"], rejoining])
        if self.timed and "transform" not in step:
            if self._chance(0.25):
                settings[choose(["timeout", "total_timeout"])] = self._seconds(1, 15)
            if self._chance(0.15) and "scope" not in step:
                settings["cache"] = "7d"
            if self._chance(0.05):
                settings["stop_if"] = {"when": "true", "as": choose(["success", "error"])}
        return settings


class TiedGenerator(Generator):
    """Its strands race, and its limits and waits run out at the same instants."""

    def strand(self, depth, repeated):
        return self.steps(depth, repeated)

    def _seconds(self, low, high):
        return self.random.randint(1, 3)


class Fates(dict):
    """Answers for any path. `seed` decides the outcomes, and `timing` how long they take.

    With `timing` None they take whole seconds, or no time.
    """

    def __init__(self, seed, timing=0):
        self._seed = seed
        self._timing = timing

    def get(self, path):
        if path not in self:
            self[path] = [self._answer(path, number) for number in range(12)]
        return self[path]

    def _answer(self, path, number):
        fate = random.Random(f"{self._seed} {path} {number}")
        takes = round(random.Random(f"{fate.random()} {self._timing}").uniform(0.1, 6), 3)
        if self._timing is None:
            takes //= 2
        if fate.random() < 0.7:
            asks = path.rpartition("/")[2].startswith("ask_")
            return gives(fate.random() < 0.5 if asks else f"{path} #{number}", takes)
        return fate.choice(
            [
                fails("broken", takes),
                fails("down", takes, retryable=True, effect="none"),
                fails("silent", takes, effect="unknown"),
                replace(LOST, takes=takes),
            ]
        )
