"""One list of all that needs a person, with the question or the evidence in each row."""

from dataclasses import dataclass

from aiohttp import web

from surefoot.records import Run, Step
from surefoot_console.api import API, Api
from surefoot_console.templating import kept, render, url_of

_RUNS = 20
_STEPS_OF_A_RUN = 5
_INPUT_CHARACTERS = 300


@dataclass(frozen=True)
class Needs:
    run: Run
    steps: list[Step]
    has_more: bool
    # The start of the run's inputs, or None if the page has it already.
    inputs: str | None


async def page(request: web.Request) -> web.Response:
    api, url = request.app[API], url_of(request)
    runs = await api.page(api.calls.runs(to_attend=True), size=_RUNS, token=url.get("page"))
    needs = [await _of_run(api, run, f"inputs-{run.id}" in kept(request)) for run in runs.items]
    return render(request, "inbox.html", url=url, needs=needs, next_token=runs.next_token)


async def _of_run(api: Api, run: Run, has_inputs: bool) -> Needs:
    listings = [api.calls.steps(run.id, brief=True, to_reconcile=True)] * bool(run.undecided)
    listings.append(api.calls.steps(run.id, brief=True, to_approve=True))
    pages = [await api.page(listing, size=_STEPS_OF_A_RUN) for listing in listings]
    inputs = None if has_inputs else (await api.run_values(run.id)).inputs
    if inputs and len(inputs) > _INPUT_CHARACTERS:
        inputs = inputs[:_INPUT_CHARACTERS] + "…"
    steps = [step for page in pages for step in page.items]
    return Needs(run, steps, any(page.next_token for page in pages), inputs)
