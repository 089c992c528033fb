"""The workloads on `surefoot serve` with its default settings, in the current folder."""

from pathlib import Path
from typing import Any

import steps
import uvloop
from serving import Served, serve
from workloads import WAVE, measure


async def publish(server: Served) -> None:
    for length in (1, 10, 40):
        await server.publish(f"chain-{length}", *steps.chain(length))
    for length in (1, 5):
        orders = [steps.order("${{ inputs.url }}", "inputs.steps")] * length
        total = f"${{{{ nodes.s{length - 1}.output.body.total }}}}"
        await server.publish(f"orders-{length}", *steps.named(*orders), output=total)
    loop = {"items": "${{ inputs.items }}", "mode": "parallel", "at_once": WAVE}
    body = steps.named(steps.increment("${{ item }}"))
    await server.publish("fan-out", {"id": "each", "loop": loop | {"steps": body}})


async def main() -> None:
    async with serve(Path.cwd()) as server:

        async def run(flow: str, inputs: dict[str, Any]) -> object:
            if flow == "fan_out":
                ended = await server.client.run("fan-out", {"items": list(range(inputs["steps"]))})
                return sum(ended.output)
            return (await server.client.run(f"{flow}-{inputs['steps']}", inputs)).output

        await publish(server)
        await measure(run)


if __name__ == "__main__":
    uvloop.run(main())
