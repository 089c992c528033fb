"""Four workloads, in which every step is a Python script that returns `x + 1`."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import uvloop
from serving import Served, repeat, serve

ROUNDS = 5


def increment(step_id: str, x: object) -> dict[str, object]:
    return {"id": step_id, "script": "def main(x):\n    return x + 1\n", "with": {"x": x}}


async def publish(server: Served) -> None:
    for length in (1, 10, 40):
        rest = (increment(f"s{n}", f"${{{{ nodes.s{n - 1}.output }}}}") for n in range(1, length))
        await server.publish(f"chain-{length}", increment("s0", 0), *rest)
    loop = {"items": "${{ inputs.items }}", "mode": "parallel", "at_once": 20}
    await server.publish(
        "loop", {"id": "each", "loop": loop | {"steps": [increment("add", "${{ item }}")]}}
    )


async def time_run(server: Served, flow: str, expected: object, **inputs: object) -> float:
    began = time.perf_counter()
    run = await server.client.run(flow, inputs)
    seconds = time.perf_counter() - began
    if run.output != expected:
        sys.exit(f"{flow} gave a wrong result: {run}")
    return seconds


async def in_a_row(server: Served) -> float:
    return statistics.median([await time_run(server, "chain-40", 40) for _ in range(7)]) * 1000


async def throughput(server: Served) -> float:
    return 3000 / await repeat(300, lambda: time_run(server, "chain-10", 10))


async def loop(server: Served) -> float:
    return await time_run(server, "loop", list(range(1, 1001)), items=list(range(1000)))


async def latency(server: Served) -> float:
    return statistics.median([await time_run(server, "chain-1", 1) for _ in range(200)]) * 1000


WORKLOADS = {
    "W1  one run of 40 steps in a row, ms": in_a_row,
    "W2  300 runs of 10 steps, 50 at once, steps/s": throughput,
    "W3  a loop over 1,000 items in waves of 20, s": loop,
    "W4  a one-step run, from submit to result, ms": latency,
}


async def main() -> None:
    figures: dict[str, list[float]] = {name: [] for name in WORKLOADS}
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            async with serve(Path(folder)) as server:
                await publish(server)
                await time_run(server, "chain-40", 40)  # Waits for the executor and a worker.
                for name, workload in WORKLOADS.items():
                    figures[name].append(await workload(server))
    print(f"Medians of {ROUNDS} rounds, each on a new server:")
    for name, all_rounds in figures.items():
        middle, low, high = statistics.median(all_rounds), min(all_rounds), max(all_rounds)
        print(f"{name:<48}{middle:>9.4g}   ({low:.4g} to {high:.4g})")


if __name__ == "__main__":
    uvloop.run(main())
