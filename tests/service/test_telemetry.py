import asyncio
import json
import re
import subprocess
import sys
from contextlib import AsyncExitStack
from datetime import datetime
from pathlib import Path

import aiohttp
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from surefoot import transport
from tests.service.rig import APPROVAL, ECHO, EXECUTOR_TOKEN, loop, service, step
from tests.services.orchestrator import orchestrator, publish
from tests.services.polling import eventually
from tests.services.web import serving_site

MANUAL = Path(__file__).parents[2] / "docs/operations.md"


async def scrape(server, http):
    async with http.get("/metrics", headers={"Authorization": f"Bearer {server.token}"}) as page:
        return await page.text()


async def test_metrics_count_what_happened(server, client, http, worker):
    await publish(client, "fine", step("a"), step("b"))
    await publish(client, "fails", step("a", fail="none"))
    await publish(client, "lost", step("a", fail="unknown"))
    await publish(client, "asks", APPROVAL)
    for name in ("fine", "fine", "fails", "lost", "asks"):
        await client.run(name)
    found = {
        (sample.name.removeprefix("surefoot_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(await scrape(server, http))
        for sample in family.samples
    }
    expected = {
        ("run_duration_seconds_count", "fine", "success"): 2,
        ("run_duration_seconds_count", "fails", "failed"): 1,
        ("attempt_duration_seconds_count", "plugin", "success"): 4,
        ("attempt_duration_seconds_count", "plugin", "failure"): 1,
        ("attempt_duration_seconds_count", "plugin", "unknown"): 1,
        ("steps_total", "plugin", "success"): 4,
        ("runs", "running"): 0,
        ("runs", "waiting"): 1,
        ("runs", "outcome_unknown"): 1,
        ("steps_needing_a_person", "reconcile"): 1,
        ("steps_needing_a_person", "approval"): 1,
        ("executor_up", worker.address): 1,
        ("executor_running", worker.address): 0,
        ("executor_capacity", worker.address): 64,
        ("database_writable",): 1,
    }
    assert {key: found.get(key) for key in expected} == expected, found


async def test_the_manual_lists_every_metric(server, http):
    served = set(re.findall(r"# TYPE (surefoot_\w+)", await scrape(server, http)))
    assert set(re.findall(r"^\| `(surefoot_\w+)`", MANUAL.read_text(), re.M)) == served


def test_the_log_is_one_json_object_a_line(shell, closed_port):
    server = shell.serve(f"--executor=127.0.0.1:{closed_port}", "--executor-token=unused")
    flow = shell.flow("it", {"id": "a", "fail": {"code": "on_purpose", "message": "no"}})
    run = shell.json("run", flow, status=1)
    server.terminate()
    assert server.wait() == 0
    lines = [json.loads(line) for line in (shell.folder / "serve.log").read_text().splitlines()]
    assert all(datetime.fromisoformat(line.pop("time")).tzinfo for line in lines)
    details = {"run": run["id"], "flow": "it", "status": "failed", "code": "on_purpose"}
    assert {"level": "info", "message": "a run ended", **details} in lines


async def test_a_run_is_one_trace_across_a_restart(tmp_path, worker, monkeypatch):
    async with serving_site() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        async with service(tmp_path, worker) as server:
            await publish(server.client, "child", ECHO)
            failing = step("bad", fail="none") | {"continue_on_error": True}
            steps = loop(1, step("a")), APPROVAL, {"id": "sub", "flow": "child"}, failing
            await publish(server.client, "parent", *steps)
            run = await server.client.run("parent")
        async with service(tmp_path, worker) as server:
            await server.client.approve(run.id, "ask")
            await server.client.wait(run.id)

    assert {request.target for request in collector.requests} == {"/v1/traces"}
    spans = [
        span
        for request in collector.requests
        for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]
    by_id = {span.span_id: span for span in spans}

    def lineage(span):
        above = [lineage(by_id[span.parent_span_id])] if span.parent_span_id else []
        return " > ".join([*above, span.name])

    assert sorted(map(lineage, spans)) == [
        "run parent",
        "run parent > step ask",
        "run parent > step bad",
        "run parent > step bad > attempt 1",
        "run parent > step each",
        "run parent > step each > step a",
        "run parent > step each > step a > attempt 1",
        "run parent > step sub",
        "run parent > step sub > run child",
        "run parent > step sub > run child > step echo",
    ]
    (trace_id,) = {span.trace_id for span in spans}
    attempts = [span for span in spans if span.name == "attempt 1"]
    assert [attempt.traceparent for attempt in worker.attempts] == [
        f"00-{trace_id.hex()}-{span.span_id.hex()}-01" for span in attempts
    ]
    assert [span.status.message for span in attempts] == ["", "told_to"]
    for span in spans:
        parent = by_id.get(span.parent_span_id, span)
        assert parent.start_time_unix_nano <= span.start_time_unix_nano
        assert span.start_time_unix_nano <= span.end_time_unix_nano <= parent.end_time_unix_nano


async def test_health_fails_while_the_server_drains(tmp_path, worker):
    async with AsyncExitStack() as running, aiohttp.ClientSession() as http:
        settings = {"executors": (worker.address,), "executor_token": EXECUTOR_TOKEN}
        server = await running.enter_async_context(
            orchestrator(tmp_path, http="127.0.0.1:0", **settings)
        )
        await publish(server.client, "held", step("a", gate="go"))
        await server.client.start("held")
        await eventually(lambda: worker.attempts)
        async with transport.open_channel(server.address, None, False) as channel:
            health = HealthStub(channel).Watch(HealthCheckRequest())
            assert (await health.read()).status == HealthCheckResponse.SERVING
            leaving = asyncio.create_task(running.aclose())
            assert (await health.read()).status == HealthCheckResponse.NOT_SERVING
        async with http.get(f"http://{server.http_address}/healthz") as answer:
            assert (answer.status, await answer.text()) == (503, "shutting down\n")
        worker.gates["go"].set()
        await leaving


async def traced(tmp_path, worker, monkeypatch, runs=1, **variables):
    """What a collector gets for some runs of one step, by resource."""
    async with serving_site() as collector:
        for name, value in {"EXPORTER_OTLP_ENDPOINT": collector.url, **variables}.items():
            monkeypatch.setenv(f"OTEL_{name}", value)
        async with service(tmp_path, worker) as server:
            await publish(server.client, "it", step("a"))
            for _ in range(runs):
                assert (await server.client.run("it")).status == "success"
    requests = (ExportTraceServiceRequest.FromString(each.body) for each in collector.requests)
    return [resource for request in requests for resource in request.resource_spans]


@pytest.mark.parametrize(
    ("variables", "flags"),
    [
        ({"SDK_DISABLED": "TRUE"}, ""),
        ({"TRACES_SAMPLER": "always_off"}, "00"),
        ({"TRACES_EXPORTER": "none"}, "01"),
        ({"EXPORTER_OTLP_PROTOCOL": "http/json"}, "01"),
    ],
)
async def test_variables_that_leave_nothing_to_send(
    tmp_path, worker, monkeypatch, variables, flags
):
    assert await traced(tmp_path, worker, monkeypatch, **variables) == []
    assert [attempt.traceparent[-2:] for attempt in worker.attempts] == [flags]


@pytest.mark.parametrize("sampler", ["traceidratio", "parentbased_traceidratio"])
async def test_sampling_keeps_or_drops_a_run_whole(tmp_path, worker, monkeypatch, sampler):
    variables = {"TRACES_SAMPLER": sampler, "TRACES_SAMPLER_ARG": "0.5"}
    sent = await traced(tmp_path, worker, monkeypatch, runs=30, **variables)
    spans = [span for resource in sent for scope in resource.scope_spans for span in scope.spans]
    parents = [attempt.traceparent.split("-") for attempt in worker.attempts]
    sampled = [trace_id for _, trace_id, _, flags in parents if flags == "01"]
    assert 0 < len(sampled) < 30
    assert sorted(span.trace_id.hex() for span in spans) == sorted(sampled * 3)


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ({}, "surefoot"),
        ({"RESOURCE_ATTRIBUTES": "service.name=billing"}, "billing"),
        ({"RESOURCE_ATTRIBUTES": "service.name=billing", "SERVICE_NAME": "shop"}, "shop"),
    ],
)
async def test_the_name_of_the_service(tmp_path, worker, monkeypatch, variables, name):
    resource = (await traced(tmp_path, worker, monkeypatch, **variables))[0].resource
    assert {it.key: it.value.string_value for it in resource.attributes}["service.name"] == name


def test_grpcs_own_complaint_about_its_error_text_is_not_logged():
    program = """
import grpc, resource
from surefoot_server.telemetry import logs
logs.configure("info", "json")
import asyncio, socket
async def main():
    with socket.create_server(("127.0.0.1", 0)) as held:
        async with grpc.aio.insecure_channel(f"127.0.0.1:{held.getsockname()[1]}") as channel:
            resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
            call = channel.unary_unary("/any/Call")(b"", timeout=5)
            print(ascii(await call.details()))
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "Too many open files" in done.stdout
    assert "Traceback" not in done.stderr
