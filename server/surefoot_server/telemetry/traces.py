"""OpenTelemetry spans for runs, steps and attempts.

A span is sent when its subject ends, with ids that derive from the records. So a run that waits
a month, through any number of restarts, is still one trace.
"""

import hashlib
import logging
import os
from collections.abc import Iterator, Mapping
from importlib.metadata import entry_points

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from surefoot_server.engine.ports import Observer
from surefoot_server.engine.state import Attempt, Error, RunRecord, StepRecord

logger = logging.getLogger(__name__)

_OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


class _DerivedIds(IdGenerator):
    """Gives the SDK the ids of the span that is about to start."""

    root = key = ""

    def generate_trace_id(self) -> int:
        return _trace_id(self.root)

    def generate_span_id(self) -> int:
        return _span_id(self.root, self.key)


class Tracer(Observer):
    """The SDK reads the standard OTEL_* variables, such as for sampling and for turning it off."""

    def __init__(self) -> None:
        self._ids = _DerivedIds()
        self._provider = TracerProvider(
            resource=_resource(), id_generator=self._ids, shutdown_on_exit=False
        )
        self._tracer = self._provider.get_tracer("surefoot")
        for exporter in _exporters():
            self._provider.add_span_processor(BatchSpanProcessor(exporter))

    def close(self) -> None:
        self._provider.shutdown()

    def traceparent(self, step: StepRecord, attempt: Attempt) -> str:
        if isinstance(self._tracer, trace.NoOpTracer):
            return ""
        span = self._span_context(step.root, attempt.id)
        return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"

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
        above = Context()
        if parent:
            parent_span = trace.NonRecordingSpan(self._span_context(root, parent))
            above = trace.set_span_in_context(parent_span, above)
        self._ids.root, self._ids.key = root, own
        span = self._tracer.start_span(
            name,
            above,
            attributes={f"surefoot.{key}": value for key, value in attributes.items() if value},
            start_time=round(start * 1000) * 10**6,
        )
        if error:
            span.set_status(trace.StatusCode.ERROR, error.code)
        span.end(round((end or start) * 1000) * 10**6)

    def _span_context(self, root: str, key: str) -> trace.SpanContext:
        """Sampled if the trace's root will be. That span is the last to be made."""
        trace_id = _trace_id(root)
        decision = self._provider.sampler.should_sample(Context(), trace_id, "run").decision
        sampled = decision is Decision.RECORD_AND_SAMPLE
        flags = trace.TraceFlags.SAMPLED if sampled else trace.TraceFlags.DEFAULT
        return trace.SpanContext(trace_id, _span_id(root, key), False, trace.TraceFlags(flags))


def _resource() -> Resource:
    resource = Resource.create()
    if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        return resource.merge(Resource({SERVICE_NAME: "surefoot"}))
    return resource


def _exporters() -> Iterator[SpanExporter]:
    """The SDK has no public call that picks them, but it registers each under its standard name."""
    protocol = (
        os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
        or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
        or "http/protobuf"
    ).strip()
    installed = entry_points(group="opentelemetry_traces_exporter")
    for name in map(str.strip, (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").split(",")):
        if name == "otlp":
            name = _OTLP_EXPORTERS.get(protocol, protocol)
        if name in installed.names:
            yield installed[name].load()()
        elif name != "none":
            logger.warning("an exporter of traces is not installed", extra={"exporter": name})


def _trace_id(root: str) -> int:
    return _number(root, 16)


def _span_id(root: str, key: str) -> int:
    return _number(f"{root} {key}", 8)


def _number(text: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:size])
