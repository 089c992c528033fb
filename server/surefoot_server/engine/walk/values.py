"""Working out a step's expressions.

A step's own values (`with`, its config, its time limits) are worked out as of its start, so every
walk gets the same and they need no record. Conditions and `set` are worked out as of now, so what
comes of them has to be recorded.
"""

import hashlib
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TypeVar

from surefoot_server import data
from surefoot_server.data import Json
from surefoot_server.engine.ports import Damaged
from surefoot_server.engine.state import StepRecord
from surefoot_server.engine.walk.exits import Failure
from surefoot_server.engine.walk.frame import Frame, LazyMapping
from surefoot_server.expressions import UNSET, Constant, Expression, ExpressionError, Value
from surefoot_server.flows.durations import parse_duration
from surefoot_server.flows.model import Step
from surefoot_server.secrets import MissingSecret

T = TypeVar("T")


class StepValues:
    __slots__ = ("_config", "_frame", "_inputs", "_outer", "_record", "_step", "_walk")

    def __init__(self, step: Step, record: StepRecord, outer: Frame, frame: Frame) -> None:
        self._step = step
        self._record = record
        self._outer = outer
        self._frame = frame
        self._walk = outer.run.walk
        self._inputs: dict[str, Json] = {}
        self._config: tuple[Json] | None = None

    @property
    def key(self) -> str:
        """`step.key`."""
        named = f"{self._record.root}/{self._record.path}{self._frame.salt}{self._rerun}"
        return hashlib.sha256(named.encode()).hexdigest()[:32]

    async def inputs(self) -> dict[str, Json]:
        """The step's `with` values, less those that are unset."""
        names = self._step.inputs
        return {name: value for name in names if (value := await self.input(name)) is not UNSET}

    async def input(self, name: str) -> Json:
        if name not in self._inputs:
            names = self._names(self._outer, with_inputs=False)
            self._inputs[name] = await self._resolve(self._step.inputs[name], names, f"with {name}")
        return self._inputs[name]

    async def config(self, value: Value) -> Json:
        """The value that the step's kind works on."""
        if self._config is None:
            self._config = (await self.resolve(value, "config"),)
        return self._config[0]

    def forget(self) -> None:
        """Frees the values that have been worked out. They would come out the same again."""
        self._inputs, self._config = {}, None

    async def resolve(self, value: Value, label: str) -> Json:
        """Works out one of the step's own values, as of its start. It may be UNSET."""
        if type(value) is Constant:
            return value.value
        await self._work_out_inputs_of(value)
        return await self._resolve(value, self._names(self._outer), label)

    async def duration(self, setting: str, value: float | Value | None) -> float | None:
        if value is None or isinstance(value, int | float):
            return value
        return self.positive_duration(setting, await self.resolve(value, setting))

    async def evaluate(self, value: Value, setting: str, seed: str, **extra: Json) -> Json:
        """Works out a value as of now."""
        await self._work_out_inputs_of(value)
        ports, names = self._walk.ports, self._names(self._frame, extra)
        now, seed = ports.clock.now(), self._seed(seed)
        return await self._run(
            partial(ports.sandbox.evaluate, value, names, now=now, seed=seed), setting
        )

    async def test(
        self,
        condition: Expression,
        setting: str = "",
        frame: Frame | None = None,
        now: float | None = None,
        **extra: Json,
    ) -> bool:
        await self._work_out_inputs_of(condition)
        ports, frame = self._walk.ports, frame or self._frame
        names, now = self._names(frame, extra), now or ports.clock.now()
        seed = self._seed(f"{condition.source} {frame.indexes} {len(self._record.attempts)}")
        return await self._run(
            partial(ports.sandbox.test, condition, names, now=now, seed=seed), setting
        )

    async def evaluate_for_mock(self, value: Value, extra: Mapping[str, Json]) -> Json:
        """Raises ExpressionError or MissingSecret, since a fault here is not the step's."""
        ports, names = self._walk.ports, self._names(self._outer, extra)
        now, seed = ports.clock.now(), self._record.path
        return await self._walk.with_stored_values(
            partial(ports.sandbox.evaluate, value, names, now=now, seed=seed)
        )

    def positive_duration(self, setting: str, value: Json) -> float:
        try:
            seconds = parse_duration(None if value is UNSET else value)
        except ValueError as error:
            raise self.invalid_setting(setting, value, str(error)) from None
        if seconds <= 0:
            raise self.invalid_setting(setting, value, f"it must be above 0, not {value}")
        return seconds

    def invalid_setting(self, setting: str, value: Json, why: str) -> Failure:
        if self._walk.state.secrets.masker.value(value) != value:
            # `why` may quote only the start of the secret, which masking would not recognise.
            why = "its value, which holds a secret, is not valid"
        message = f"{setting} of step '{self._step.id}': {why}"
        return Failure(self._record.new_error("invalid_run_setting", message, setting=setting))

    def dump(self, value: Json) -> str:
        """JSON for a value that leaves the engine, where a large list cannot follow."""
        try:
            return data.dump_checked(value)
        except data.TooLarge as error:
            raise Failure(self._record.new_error("result_too_large", str(error))) from None

    def measure(self, value: Json) -> int:
        try:
            return data.check(value)
        except data.TooLarge as error:
            raise Failure(self._record.new_error("result_too_large", str(error))) from None

    def show_inputs(self, inputs_json: str, config_json: str | None = None) -> None:
        config = f',"config":{config_json}' if config_json else ""
        true = f'{{"with":{inputs_json}{config}}}'
        shown = self._walk.state.secrets.masker.json(true)
        self._record.inputs_masked = shown is not true
        self._record.shown_inputs = self._walk.state.store_shown(shown)

    def _names(
        self, frame: Frame, extra: Mapping[str, Json] | None = None, with_inputs: bool = True
    ) -> LazyMapping:
        def lookup(name: str) -> Json:
            if extra and name in extra:
                return self._walk.loaded(extra[name])
            if name == "step":
                return {"key": self.key}
            if with_inputs and name in self._inputs and not frame.reserves(name):
                return self._inputs[name]
            return frame.lookup(name)

        return LazyMapping(lookup)

    async def _work_out_inputs_of(self, value: Value) -> None:
        """Only those that it reads, so that `skip_if` can guard one that would throw."""
        for name in self._step.inputs:
            if name in value.names:
                await self.input(name)

    async def _resolve(self, value: Value, names: LazyMapping, label: str) -> Json:
        if type(value) is Constant:
            return value.value
        record, sandbox, seed = self._record, self._walk.ports.sandbox, self._seed(label)
        try:
            return await self._run(
                partial(sandbox.evaluate, value, names, now=record.started_at, seed=seed), ""
            )
        except Failure as failure:
            attempt = record.open_attempt
            if record.loop or (attempt and attempt.ended_at is None):
                # It came out well before. To fail only this step would strand the work under way.
                raise Damaged(failure.error) from None
            raise

    async def _run(self, evaluate: Callable[[], Awaitable[T]], setting: str) -> T:
        try:
            return await self._walk.with_stored_values(evaluate)
        except (ExpressionError, MissingSecret) as error:
            failed = self._record.new_error(error.code, error.message, setting=setting)
            raise Failure(failed) from None

    def _seed(self, label: str) -> str:
        record = self._record
        return f"{record.root} {record.path} {record.tries} {label}{self._rerun}"

    @property
    def _rerun(self) -> str:
        return f" rerun {count}" if (count := self._record.layers.reruns) else ""
