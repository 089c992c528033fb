"""How long the console's pages take to open, over 100,000 runs and a loop of 10,000 iterations."""

import shutil
import statistics
import tempfile
from pathlib import Path

import uvloop
from playwright.async_api import async_playwright
from serving import TOKEN, serve
from workloads import repeat

from surefoot import AsyncClient

RUNS = 100_000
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


async def fill(client: AsyncClient) -> str:
    """Makes the runs, and gives the id of the one with the loop."""
    await client.publish_source("name: one\nsteps: [{id: only, transform: 1}]")
    await client.publish_source(_LOOP)
    await repeat(RUNS, lambda: client.run("one"))
    run = await client.run("loop")
    if run.status != "completed_with_errors":
        raise SystemExit(f"the loop ended as {run.status}")
    return run.id


async def measure(address: str, run_id: str) -> None:
    """From the start of navigation, by Chromium's own clock, each time with an empty cache."""
    run = f"/runs/{run_id}"
    pages = (
        ("the front page", "/", "0 of 20 failed"),
        ("the inbox", "/inbox", "Nothing needs a person"),
        ("runs", "/runs", "Older"),
        ("runs, filtered", "/runs?flow=one&status=success", "Older"),
        ("the run", run, "9,990 ok, 10 failed"),
        ("its iterations", f"{run}?step=each", "Failed only"),
        ("its last iteration", f"{run}?step=check[{ITERATIONS - 1}]", "expression_error"),
        ("its timeline", f"{run}?view=timeline", "Lane 20"),
    )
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
            await measure(server.http_address, await fill(server.client))


if __name__ == "__main__":
    uvloop.run(main())
