"""Prometheus metrics. docs/operations.md lists them."""

from collections.abc import AsyncIterator, Iterator
from functools import cache

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from surefoot_server.dispatch.pool import Pool
from surefoot_server.engine.ports import Observer, StoreUnavailable
from surefoot_server.engine.state import Attempt, RunRecord, StepRecord
from surefoot_server.store import SqlStore
from surefoot_server.store.ownership import PARTITIONS

_BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800, 3 * 3600, 24 * 3600)


class Metrics(Observer):
    def __init__(self, store: SqlStore, pool: Pool) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        self._gauges = _Gauges(store, pool)
        registry.register(self._gauges)
        prometheus.ProcessCollector(registry=registry)
        runs = prometheus.Histogram(
            "surefoot_run_duration_seconds",
            "Runs that ended, from their acceptance.",
            ["flow", "status"],
            buckets=_BUCKETS,
            registry=registry,
        )
        attempts = prometheus.Histogram(
            "surefoot_attempt_duration_seconds",
            "Attempts at actions that ended.",
            ["kind", "outcome"],
            buckets=_BUCKETS,
            registry=registry,
        )
        steps = prometheus.Counter(
            "surefoot_steps", "Steps that ended.", ["kind", "status"], registry=registry
        )
        # Looking up labels costs more than counting does.
        self._runs, self._attempts = cache(runs.labels), cache(attempts.labels)
        self._steps = cache(steps.labels)

    async def render(self) -> tuple[bytes, str]:
        """The body of a scrape, and its content type."""
        await self._gauges.refresh()
        body = prometheus.generate_latest(self._registry)
        return body, "text/plain; version=0.0.4; charset=utf-8"

    def attempt_ended(self, step: StepRecord, attempt: Attempt) -> None:
        if attempt.id and attempt.ended_at is not None:
            outcome = "failure" if attempt.effect else "success"
            outcome = "unknown" if attempt.effect == "unknown" else outcome
            self._attempts(step.kind, outcome).observe(attempt.ended_at - attempt.started_at)

    def step_ended(self, step: StepRecord) -> None:
        self._steps(step.kind, step.status).inc()

    def run_ended(self, run: RunRecord) -> None:
        assert run.ended_at is not None
        self._runs(run.flow, run.status).observe(run.ended_at - run.created_at)


class _Gauges(Collector):
    """Read at each scrape, so they are right after a restart too."""

    def __init__(self, store: SqlStore, pool: Pool) -> None:
        self._store = store
        self._pool = pool
        self._counts: list[GaugeMetricFamily] = []

    async def refresh(self) -> None:
        """While the database is away, its counts are left out and the rest is still served."""
        try:
            self._counts = [gauge async for gauge in self._count()]
        except StoreUnavailable:
            self._counts = []

    async def _count(self) -> AsyncIterator[GaugeMetricFamily]:
        history = self._store.history
        unfinished = ("queued", "running", "waiting", "outcome_unknown")
        runs = {status: await history.count_runs(status) for status in unfinished}
        yield _gauge("runs", "Runs that have not ended.", "status", runs)
        needs = {need: await history.count_steps(need) for need in ("reconcile", "approval")}
        yield _gauge("steps_needing_a_person", "Steps to reconcile or approve.", "need", needs)
        queued = dict.fromkeys(self._pool.queues, 0) | await self._pool.queued(self._store)
        yield _gauge("steps_queued", "Steps that wait for an executor.", "kind", queued)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._counts
        peers = self._pool.peers.items()
        up = {address: int(peer.status == "up") for address, peer in peers}
        yield _gauge("executor_up", "Whether an executor takes attempts.", "executor", up)
        running = {address: peer.running for address, peer in peers}
        yield _gauge("executor_running", "Attempts in flight.", "executor", running)
        capacity = {address: peer.capacity for address, peer in peers}
        yield _gauge("executor_capacity", "Attempts that it takes at once.", "executor", capacity)
        owned = self._store.ownership.partitions
        meaning = "How many of the 256 partitions of runs this orchestrator owns."
        yield GaugeMetricFamily(
            "surefoot_partitions_owned", meaning, len(PARTITIONS if owned is None else owned)
        )
        writable = self._store.writer.failure is None
        yield GaugeMetricFamily("surefoot_database_writable", "0 while it is not.", writable)


def _gauge(name: str, meaning: str, label: str, values: dict[str, int]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"surefoot_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
