"""The workloads on Restate: one partition, and one service process under Granian."""

import os
import sys
import uuid
from pathlib import Path
from typing import Any

import aiohttp
import restate
import uvloop
from workloads import WAVE, free_port, measure, once_up, post_order, started

chain, fan_out, orders = map(restate.Workflow, ("chain", "fan_out", "orders"))


async def increment(x: int) -> int:
    return x + 1


@chain.main(name="run")
async def run_chain(context: restate.WorkflowContext, inputs: dict[str, Any]) -> int:
    x = 0
    for _ in range(inputs["steps"]):
        x = await context.run_typed("increment", increment, x=x)
    return x


@fan_out.main(name="run")
async def run_fan_out(context: restate.WorkflowContext, inputs: dict[str, Any]) -> int:
    results = []
    for first in range(0, inputs["steps"], WAVE):
        wave = [context.run_typed("increment", increment, x=first + n) for n in range(WAVE)]
        results += [await step for step in await restate.gather(*wave)]
    return sum(results)


@orders.main(name="run")
async def run_orders(context: restate.WorkflowContext, inputs: dict[str, Any]) -> int:
    url, cents = inputs["url"], inputs["steps"] * 100
    for n in range(inputs["steps"]):
        key = f"{context.key()}-{n}"
        answer = await context.run_typed("post", post_order, url=url, key=key, cents=cents)
        if answer["body"]["total"] == 0:
            break
    return answer["body"]["total"]


app = restate.app([chain, fan_out, orders])


async def main() -> None:
    node, admin, ingress, service = (f"127.0.0.1:{free_port()}" for _ in range(4))
    Path("restate.toml").write_text(f"""
        disable-telemetry = true
        log-filter = "error"
        default-num-partitions = 1
        listen-mode = "tcp"
        bind-ip = "127.0.0.1"
        advertised-host = "127.0.0.1"
        bind-address = "{node}"
        advertised-address = "http://{node}/"
        admin = {{ bind-address = "{admin}", disable-web-ui = true }}
        ingress = {{ bind-address = "{ingress}" }}
    """)
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    granian = "-m granian --interface=asgi --http=2 --loop=uvloop --no-ws on_restate:app"
    with (
        started("restate-server", "--no-logo", "--config-file=restate.toml"),
        started(sys.executable, *granian.split(), f"--port={service.partition(':')[2]}"),
    ):
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as http:

            async def post(url: str, body: object) -> object:
                async with http.post(url, json=body) as answer:
                    return await answer.json()

            async def run(flow: str, inputs: dict[str, Any]) -> object:
                return await post(f"http://{ingress}/{flow}/{uuid.uuid4().hex}/run", inputs)

            await once_up(lambda: post(f"http://{admin}/deployments", {"uri": f"http://{service}"}))
            await once_up(lambda: run("chain", {"steps": 1}))
            await measure(run)


if __name__ == "__main__":
    uvloop.run(main())
