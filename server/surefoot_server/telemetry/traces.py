"""OpenTelemetry spans for runs, steps and attempts.

A span is sent when its subject ends, with ids that derive from the records. So a run that waits
a month, through any number of restarts, is still one trace.
"""

import hashlib
import os
from collections.abc import Mapping

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from surefoot_server.engine.ports import Observer
from surefoot_server.engine.state import Attempt, Error, RunRecord, StepRecord


class Tracer(Observer):
    """The standard OTEL_* variables say where the spans go."""

    def __init__(self) -> None:
        self._processor = BatchSpanProcessor(OTLPSpanExporter())
        name = os.environ.get("OTEL_SERVICE_NAME", "surefoot")
        self._resource = Resource.create({"service.name": name})

    def close(self) -> None:
        self._processor.shutdown()  # type: ignore[no-untyped-call]

    def traceparent(self, step: StepRecord, attempt: Attempt) -> str:
        span = _context(step.root, attempt.id)
        return f"00-{span.trace_id:032x}-{span.span_id:016x}-01"

    def attempt_ended(self, step: StepRecord, attempt: Attempt) -> None:
        if attempt.id:
            self._send(
                f"attempt {attempt.number}",
                (step.root, attempt.id, str(step.position)),
                (attempt.started_at, attempt.ended_at),
                {"executor": attempt.executor, "effect": attempt.effect or ""},
                attempt.error,
            )

    def step_ended(self, step: StepRecord) -> None:
        self._send(
            f"step {step.id}",
            (step.root, str(step.position), str(step.parent_position or step.run)),
            (step.started_at, step.ended_at),
            {"run": step.run, "path": step.path, "kind": step.kind, "status": step.status},
            step.error,
        )

    def run_ended(self, run: RunRecord) -> None:
        self._send(
            f"run {run.flow}",
            (run.root, run.id, str(run.parent_position or "")),
            (run.created_at, run.ended_at),
            {"run": run.id, "flow": run.flow, "version": run.version, "status": run.status},
            run.error,
        )

    def _send(
        self,
        name: str,
        keys: tuple[str, str, str],
        times: tuple[float, float | None],
        attributes: Mapping[str, str | int],
        error: Error | None,
    ) -> None:
        (root, own, parent), (start, end) = keys, times
        status = trace.Status(trace.StatusCode.ERROR, error.code) if error else trace.Status()
        span = ReadableSpan(
            name,
            _context(root, own),
            _context(root, parent) if parent else None,
            self._resource,
            {f"surefoot.{key}": value for key, value in attributes.items() if value},
            status=status,
            start_time=round(start * 1000) * 10**6,
            end_time=round((end or start) * 1000) * 10**6,
            instrumentation_scope=InstrumentationScope("surefoot"),
        )
        self._processor.on_end(span)


def _context(root: str, key: str) -> trace.SpanContext:
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    return trace.SpanContext(_number(root, 16), _number(f"{root} {key}", 8), False, sampled)


def _number(text: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:size])
