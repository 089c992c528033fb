"""How long the editor takes to answer a person, on a flow of 200 steps."""

import shutil
import statistics
import tempfile
from pathlib import Path

import uvloop
from playwright.async_api import async_playwright
from serving import TOKEN, serve

STEPS = 200
_TIMES = 9

_STEP = """\
  # Page {n}.
  - id: step{n}
    http:
      url: https://example.com/pages/{n}
      query:
        after: ${{{{ nodes.step{before}.output.body.next }}}}
    retry: {{extra_attempts: 2, delay: 2s}}
"""
_FLOW = "name: long\nsteps:\n  - {id: step0, http: {url: 'https://example.com'}}\n" + "".join(
    _STEP.format(n=n, before=n - 1) for n in range(1, STEPS)
)

# Runs `act`, and gives the milliseconds until `done` holds and a frame has been drawn.
_TIMED = """async () => {
    const find = (selector) => document.querySelector(selector);
    const named = (label) => find(`[aria-label="${label}"]`);
    const type = (label, text) => {
        named(label).focus();
        document.execCommand("insertText", false, text);
    };
    const frame = () => new Promise((then) => requestAnimationFrame(() => setTimeout(then)));
    await new Promise((then) => setTimeout(then, 700));
    const [began, before] = [performance.now(), find("#problems").textContent];
    ACT;
    do await frame(); while (!(DONE));
    return performance.now() - began;
}"""
_ACTS = (
    ("selecting a step", "find(`[data-step=step${100 + N % 2}] button`).click()", "true"),
    ("a keystroke in a field", "type('URL', 'x')", "true"),
    ("a keystroke that renames", "type('Step id', 'x')", "true"),
    ("duplicating a step", "named('Duplicate').click()", "true"),
    ("undo", "named('Undo').click()", "true"),
    (
        "a problem comes or goes",
        "N % 2 ? named('Undo').click() : type('URL', '${{')",
        "find('#problems').textContent !== before",
    ),
)


async def measure(address: str) -> None:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell")
        )
        page = await browser.new_page(extra_http_headers={"Authorization": f"Bearer {TOKEN}"})
        await page.goto(f"http://{address}/flows/long/edit")
        await page.get_by_text("No problems").wait_for()
        print(f"opening and checking: {await page.evaluate('performance.now()'):.0f} ms")
        devtools = await page.context.new_cdp_session(page)
        await devtools.send("Performance.enable")

        async def busy_seconds() -> float:
            metrics = (await devtools.send("Performance.getMetrics"))["metrics"]
            return float(next(it["value"] for it in metrics if it["name"] == "ThreadTime"))

        for name, act, done in _ACTS:
            before = await busy_seconds()
            scripts = (
                _TIMED.replace("ACT", act.replace("N %", f"{n} %")).replace("DONE", done)
                for n in range(_TIMES)
            )
            times = [await page.evaluate(script) for script in scripts]
            busy = 1000 * (await busy_seconds() - before) / _TIMES
            print(f"{name}: {statistics.median(times):.0f} ms, with {busy:.0f} ms of CPU")


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with serve(Path(folder)) as server:
            await server.client.publish_source(_FLOW)
            await measure(server.http_address)


if __name__ == "__main__":
    uvloop.run(main())
