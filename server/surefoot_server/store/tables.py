"""How each kind of record is written."""

from collections.abc import Callable
from typing import Any

from surefoot_server.engine.records import (
    Arguments,
    Breaker,
    CacheEntry,
    Iteration,
    RunRecord,
    StepRecord,
)
from surefoot_server.store import rows
from surefoot_server.store.codec import Encoder
from surefoot_server.store.writer import Table


class Tables:
    def __init__(self, encoder: Encoder, next_change: Callable[[], int]) -> None:
        self._encoder = encoder
        self.runs = Table[RunRecord](rows.SAVE_RUN, lambda run: rows.run_row(run, encoder))
        self.steps = Table[StepRecord](
            rows.SAVE_STEP, lambda step: rows.step_row(step, next_change(), encoder)
        )
        self.arguments = Table("INSERT INTO arguments VALUES (?, ?, ?, ?)", self._arguments)
        self.iterations = Table(
            "REPLACE INTO iterations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", self._iteration
        )
        self.cache = Table("REPLACE INTO cache VALUES (?, ?, ?, ?, ?, ?, ?)", self._cache_entry)
        self.breakers = Table[Breaker](
            "REPLACE INTO breakers VALUES (?, ?)", lambda it: (it.flow, encoder.record(it))
        )
        # These take their rows as they are.
        self.pages = Table[Any](
            "REPLACE INTO pages VALUES (?, ?, ?, ?, ?, ?)",
            lambda row: (*row, encoder.masked(row[-1])),
        )
        self.logs = Table[Any]("INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?, ?)", tuple)
        self.borrowed = Table[Any]("REPLACE INTO borrowed VALUES (?, ?)", tuple)
        self.set_aside = Table[Any](
            "UPDATE runs SET status = 'failed', wake_at = NULL, live = 0, held = NULL, "
            "ended_at = coalesce(ended_at, strftime('%s')) WHERE id = ?",
            tuple,
        )

    def _arguments(self, saved: tuple[int, Arguments]) -> tuple[object, ...]:
        (position, arguments), encoder = saved, self._encoder
        inputs = encoder.value(arguments.inputs)
        return position, encoder.record(arguments, ("inputs",)), inputs, encoder.masked(inputs)

    def _iteration(self, saved: tuple[int, Iteration]) -> tuple[object, ...]:
        (loop, it), encoder = saved, self._encoder
        output = encoder.value(it.output)
        return (
            *(loop, it.index, it.status, it.started_at, it.ended_at, it.item),
            *(encoder.take_large(), output, encoder.masked(output)),
        )

    def _cache_entry(self, entry: CacheEntry) -> tuple[object, ...]:
        output = self._encoder.value(entry.output)
        large = self._encoder.take_large()
        return entry.key, entry.root, entry.path, entry.tries, entry.expires_at, large, output
