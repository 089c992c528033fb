"""How long the console's pages take to open, over 100,000 runs and a loop of 10,000 iterations."""

import asyncio
import itertools
import shutil
import statistics
import tempfile
from pathlib import Path

import uvloop
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from playwright.async_api import async_playwright
from serving import TOKEN, Served, serve
from workloads import repeat

RUNS = 100_000
# The runs are spread over as many flows as the front page shows.
FLOWS = 50
ITERATIONS = 10_000
_LOADS = 7

_LOOP = f"""
name: loop
steps:
  - id: each
    loop:
      items: "${{{{ Array.from({{length: {ITERATIONS}}}, (_, id) => ({{id}})) }}}}"
      mode: parallel
      at_once: 20
      steps:
        - id: check
          transform: "${{{{ item.id % 1000 === 999 ? item.no.such : item }}}}"
          continue_on_error: true
"""


# One run in 97 fails, so that every flow has some that did.
_CHECK = {"id": "check", "transform": "${{ inputs.n % 97 ? inputs.n : inputs.no.such }}"}
_ASK = {"id": "ask", "approval": {"message": "Pay?"}}

# A page's name, its address, and a text that shows that it is the right one.
Page = tuple[str, str, str]


async def ask(server: Served, times: int) -> tuple[str, str]:
    """Starts runs that wait for an approval, and gives the last one's id and signed link."""
    links: asyncio.Queue[str] = asyncio.Queue()

    async def hear(request: web.BaseRequest) -> web.Response:
        links.put_nowait(await request.json())
        return web.Response()

    async with RawTestServer(hear) as listener:
        post = {"method": "POST", "url": str(listener.make_url("/")), "json": "${{ need.url }}"}
        await server.publish("pay", _ASK, on_needs_person=[{"id": "tell", "http": post}])
        for _ in range(times):
            run, link = await server.client.run("pay"), await links.get()
    return run.id, link.rpartition("/")[2]


async def fill(server: Served) -> list[Page]:
    client, numbers = server.client, itertools.count()
    for flow in range(FLOWS):
        await server.publish(f"flow-{flow}", _CHECK, triggers=[{"schedule": "0 0 1 6 *"}])

    async def run_next() -> None:
        n = next(numbers)
        labels = {"customer": str(n % 1000), "region": str(n % 7)}
        await client.run(f"flow-{n % FLOWS}", {"n": n}, labels=labels)

    await repeat(RUNS, run_next)
    failed = await anext(client.runs(flow="flow-0", status="failed"))
    await server.publish("flow-0", {"id": "check", "transform": 1})
    # It waits for its second run for as long as the benchmark lasts.
    batch = await client.start_batch(
        client.calls.cancel(""), client.calls.runs(status="success"), rate=1 / 86_400
    )
    asking, link = await ask(server, 25)
    await client.publish_source(_LOOP)
    run = f"/runs/{(await client.run('loop')).id}"
    span = "since=1980-01-01T00:00&until=2020-01-01T00:00"
    return [
        ("the front page", "/", "25 runs waiting for a person"),
        ("the inbox", "/inbox", "Pay?"),
        ("runs", "/runs", "Older"),
        ("runs of a flow by status", "/runs?flow=flow-1&status=success", "Older"),
        ("runs by two labels", "/runs?label=customer=7&label=region=3", "customer=7"),
        ("runs by error and part of a name", "/runs?error=expression_error&flow=w-1", "Older"),
        ("a search that finds nothing", "/runs?flow=flow-1&label=customer=2", "No run matches"),
        ("a batch's count of all successes", "/together?action=replay&status=success", "98,969"),
        ("that batch", f"/batches/{batch.id}", "to go"),
        ("the run with the loop", run, "9,990 ok, 10 failed"),
        ("its iterations", f"{run}?step=each", "Failed only"),
        ("its last iteration", f"{run}?step=check[{ITERATIONS - 1}]", "expression_error"),
        ("its timeline", f"{run}?view=timeline", "Lane 20"),
        ("its log", f"{run}?view=log", "the flow goes on"),
        ("its audit trail", f"{run}?view=audit", "start"),
        ("a resume on a newer version", f"/runs/{failed.id}/upgrade?version=2", "Will run"),
        ("an approval", f"/runs/{asking}", "Pay?"),
        ("its signed link", f"/approve/{link}", "Pay?"),
        ("flows", "/flows", "flow-10"),
        ("a flow", "/flows/flow-1", "Start run"),
        ("a diff", "/flows/flow-0/diff?version=1", "Roll back"),
        ("a backfill", f"/flows/flow-1/backfill?{span}", "Start 40 runs"),
        ("executors", "/executors", "Executors"),
    ]


async def measure(address: str, pages: list[Page]) -> None:
    """From the start of navigation, by Chromium's own clock, each time with an empty cache."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell")
        )
        for name, path, proof in pages:
            timings = []
            for _ in range(_LOADS):
                page = await browser.new_page(
                    extra_http_headers={"Authorization": f"Bearer {TOKEN}"}
                )
                await page.goto(f"http://{address}{path}")
                timings.append(
                    await page.evaluate("performance.getEntriesByType('navigation')[0].toJSON()")
                )
                if proof not in await page.inner_text("main"):
                    raise SystemExit(f"{path} does not show {proof!r}")
                await page.close()
            served = statistics.median(t["responseEnd"] - t["requestStart"] for t in timings)
            loaded = [t["loadEventStart"] for t in timings]
            print(
                f"{name}: served in {served:.0f} ms, loaded in {statistics.median(loaded):.0f} ms "
                f"(medians of {_LOADS}; slowest load {max(loaded):.0f} ms)",
                flush=True,
            )


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with serve(Path(folder)) as server:
            await measure(server.http_address, await fill(server))


if __name__ == "__main__":
    uvloop.run(main())
