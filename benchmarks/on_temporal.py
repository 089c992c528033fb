"""The workloads on Temporal's development server, on SQLite, with one worker process."""

import asyncio
import sys
import uuid
from datetime import timedelta
from typing import Any

import uvloop
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker
from workloads import WAVE, free_port, measure, once_up, post_order, started

QUEUE = "benchmark"
SERVER = """
    temporal server start-dev --headless --ip=127.0.0.1 --db-filename=temporal.db --log-level=never
    --disable-config-file --disable-config-env
    --sqlite-pragma=journal_mode=WAL --sqlite-pragma=synchronous=FULL
    --dynamic-config-value=frontend.enableServerVersionCheck=false
    --dynamic-config-value=history.transferProcessorMaxPollRPS=10000
    --dynamic-config-value=system.enableActivityEagerExecution=true
    --dynamic-config-value=matching.numTaskqueueReadPartitions=1
    --dynamic-config-value=matching.numTaskqueueWritePartitions=1
"""
post = activity.defn(post_order)


@activity.defn
async def increment(x: int) -> int:
    return x + 1


async def step(function: Any, *arguments: object) -> Any:
    limit = timedelta(seconds=30)
    return await workflow.execute_activity(function, args=arguments, start_to_close_timeout=limit)


@workflow.defn(name="chain")
class Chain:
    @workflow.run
    async def run(self, inputs: dict[str, Any]) -> int:
        x = 0
        for _ in range(inputs["steps"]):
            x = await step(increment, x)
        return x


@workflow.defn(name="fan_out")
class FanOut:
    @workflow.run
    async def run(self, inputs: dict[str, Any]) -> int:
        results = []
        for first in range(0, inputs["steps"], WAVE):
            results += await asyncio.gather(*(step(increment, first + n) for n in range(WAVE)))
        return sum(results)


@workflow.defn(name="orders")
class Orders:
    @workflow.run
    async def run(self, inputs: dict[str, Any]) -> int:
        for n in range(inputs["steps"]):
            key = f"{workflow.info().workflow_id}-{n}"
            answer = await step(post, inputs["url"], key, inputs["steps"] * 100)
            if answer["body"]["total"] == 0:
                break
        return answer["body"]["total"]


async def connect(port: str) -> Client:
    client = await once_up(lambda: Client.connect(f"127.0.0.1:{port}"))
    await once_up(client.count_workflows)
    return client


async def work(port: str) -> None:
    await Worker(
        await connect(port),
        task_queue=QUEUE,
        workflows=[Chain, FanOut, Orders],
        activities=[increment, post],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=1000,
    ).run()


async def main() -> None:
    port = str(free_port())
    with started(*SERVER.split(), f"--port={port}"), started(sys.executable, __file__, port):
        client = await connect(port)

        async def run(flow: str, inputs: dict[str, Any]) -> object:
            run_id = uuid.uuid4().hex
            return await client.execute_workflow(flow, inputs, id=run_id, task_queue=QUEUE)

        await measure(run)


if __name__ == "__main__":
    uvloop.run(work(sys.argv[1]) if sys.argv[1:] else main())
