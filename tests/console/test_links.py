"""Every link and bar of a generated run leads to the record that it came from.

SEEDS=50 in the environment tries that many runs of each kind, and larger ones.
"""

import asyncio
import os
import random
import re
from collections import Counter
from contextlib import closing

import pytest
from yarl import URL

from surefoot import words
from surefoot_server.expressions import Sandbox
from tests.console.visiting import visited
from tests.engine.generating import Fates, Generator
from tests.engine.rig import Rig
from tests.engine.test_properties import Story
from tests.engine.test_undo_properties import UndoingGenerator, UndoingStory

SEEDS = int(os.environ.get("SEEDS", "1"))
# Few runs have these. Each is a pattern for the path and the tries of a step that failed or undid.
KINDS = {
    "a retried scope": r" scope_\d+:2",
    "a retried subflow": r" flow_\d+:2",
    "a subflow in a loop": r"\[1\]/",
    "a second undo": r"-undo:2",
    "an undo in a subflow": r"/undo_",
}
MOST_STEPS, MOST_DRAWINGS = (60, 6) if SEEDS > 1 else (32, 3)


class SavedStory(Story):
    def _result(self):
        return self.id, self.rig.sql.serialize(), self.rig.records(self.id)


class SavedUndoingStory(SavedStory, UndoingStory):
    pass


def played(pattern, first_seed):
    """The id and the database of the first run that is of this kind, made in virtual time."""
    undoes = "undo" in pattern
    generator, saved = (UndoingGenerator, SavedUndoingStory) if undoes else (Generator, SavedStory)
    with closing(Sandbox(blocking=True)) as sandbox:
        for seed in range(first_seed, first_seed + 1000):
            flows = generator(seed).flows(timeout=random.Random(seed).choice([20, 1800, 1800]))
            story = saved(Rig(sandbox, Fates(seed)), flows, seed, resumes=seed % 3)
            run_id, database, steps = story.play()
            failed = (f"{step.path} {step.tries}" for step in steps if step.error or undoes)
            if len(steps) <= MOST_STEPS and any(re.search(pattern, one) for one in failed):
                return run_id, database
    raise AssertionError(f"no generated run matches {pattern}")


def status_of(element):
    return next(name[3:] for name in element.attrs["class"].split() if name.startswith("is-"))


def href(element):
    return element.attrs["href"]


class Reader:
    """Holds pages to the API's records. A record's `position` names it across subflows."""

    def __init__(self, visitor, client):
        self.visitor, self.client = visitor, client
        self.pages, self.records, self.followed = {}, {}, Counter()

    async def open(self, address):
        if address not in self.pages:
            self.pages[address] = page = await self.visitor.get(address)
            assert page.status == 200, address
        return self.pages[address]

    async def record(self, run_id, path, tries):
        if run_id not in self.records:
            steps = self.client.steps(run_id, brief=True)
            self.records[run_id] = {(step.path, step.tries): step async for step in steps}
        return self.records[run_id][path, tries]

    async def follow(self, kind, link):
        """The page, and the record that its panel says it shows."""
        self.followed[kind] += 1
        page = await self.open(href(link))
        assert page.all("#state"), href(link)
        path, tries = page.text("#panel header code"), page.all("#state")[0].attrs["data-tries"]
        step = await self.record(page.text(".crumbs code"), path, tries or None)
        assert status_of(page.all("#state .status")[0]) == step.status
        for marked in page.all(".node.selected, .track-row.selected > a .status"):
            assert status_of(marked) == step.status
        assert bool(page.all(".failure")) == bool(step.error)
        assert not step.error or step.error.code in page.text(".failure")
        assert page.texts("#earlier-errors .chip") == [one.code for one in step.earlier_errors]
        return page, step

    async def check_run(self, run_id):
        run = await self.client.get_run(run_id)
        here = f"/runs/{run_id}"
        page = await self.open(here)
        if run.error and run.error.path:
            await self.check_error(run_id, run.error, page.all("#run-error a")[0])
        if run.parent_run_id:
            caller, _ = await self.follow("caller", page.all(".crumbs a")[1])
            assert here in map(href, caller.all("#attempts a"))
        await self.check_log(run_id)
        drawings = [here]
        for address in drawings:
            await self.check_drawing(run_id, address)
            await self.check_timeline(await self.open((await self.open(address)).link("Timeline")))
            others = (await self.open(address)).all(".frame .picker a[href]:not([aria-current])")
            drawings += [href(one) for one in others if href(one) not in drawings]
            del drawings[MOST_DRAWINGS:]

    async def check_error(self, run_id, error, link):
        page, step = await self.follow("error", link)
        assert step.position == (await self.record(run_id, error.path, error.tries)).position
        if error.code == "reconciled_as_failed":  # The attempt keeps the error that it ended with.
            assert "Reconciled as failed" in page.text("#attempts .selected")
        elif error.code not in ("run_timeout", "stopped_by_condition"):
            assert error.code in page.text("#panel")

    async def check_log(self, run_id):
        entries = [entry async for entry in self.client.logs(run_id) if entry.path]
        links = (await self.open(f"/runs/{run_id}?view=log")).all("#run-log li a")
        assert len(links) == len(entries)
        for link, entry in zip(links, entries, strict=True):
            _, step = await self.follow("log line", link)
            assert step.position == (await self.record(run_id, entry.path, entry.tries)).position

    async def check_drawing(self, run_id, address):
        drawing = await self.open(address)
        for card in drawing.all(".node:not(.unreached)"):
            page, step = await self.follow("card", card.css_first(".cover"))
            assert (step.name, step.status) == (card.css_first(".cover").text(), status_of(card))
            assert page.texts(".node-state") == drawing.texts(".node-state")
            own = self.client.logs(run_id, step.path, tries=step.tries or "")
            assert len(page.all("#step-log li")) == len([line async for line in own])
            for link in page.all(".failure .origin a"):
                await self.check_error(run_id, step.error, link)
            for attempt, shown in zip(step.attempts, page.all("#attempts li"), strict=True):
                for link in shown.css(".aside a"):
                    await self.check_error(run_id, attempt.error, link)
            for row in page.all(".iterations tr[data-index]"):
                await self.check_iteration(row.css_first("a"), row.css_first(".status"), step.id)
        for picker in drawing.all(".frame form.picker"):
            for link in (one for one in picker.css("a") if one.text() == "Next failure"):
                self.followed["next failure"] += 1
                shown = (await self.open(href(link))).all(f"#{picker.id} .item .status")
                assert status_of(shown[0]) == "failed"

    async def check_iteration(self, link, mark, loop_id):
        self.followed["iteration"] += 1
        page = await self.open(href(link).replace("view=timeline", ""))
        assert status_of(page.all(f"#picker-{loop_id} .item .status")[0]) == status_of(mark)
        assert status_of(page.all("#panel .status")[0]) == status_of(mark)

    async def check_timeline(self, timeline):
        for row in timeline.all(".track-row > a"):
            _, step = await self.follow("row", row)
            assert step.status == status_of(row.css_first(".status"))
        for section in timeline.all("#timeline > section"):
            for link in section.css("svg.track a"):
                bar = link.css_first("rect")
                if bar.text().startswith("Iteration"):
                    await self.check_iteration(link, bar, section.id.removeprefix("lanes-"))
                else:
                    await self.check_bar(link, bar)

    async def check_bar(self, link, bar):
        page, step = await self.follow("bar", link)
        path, _, said = bar.text().partition(": ")
        assert path == step.path
        meant = step
        if said.startswith(("attempt ", "try ")):
            meant = step.attempts[int(URL(href(link)).query["attempt"]) - 1]
            assert said.startswith(f"{words.attempt_name(step, meant)}:")
            assert status_of(page.all("#attempts .selected .status")[0]) == meant.status
            assert not meant.error or meant.error.message[:200] in said
        elif step.attempts or "wait_after" in said:
            return  # A wait between or after attempts.
        elif said.startswith("before a resume"):
            assert step.idle
            return
        assert status_of(bar) == meant.status
        began = step.idle[-1].end if meant is step and step.idle else meant.started_at
        assert said.endswith(words.elapsed(began, meant.ended_at, None))


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("kind", KINDS)
async def test_every_link_and_bar_leads_to_its_record(kind, seed, tmp_path):
    run_id, database = await asyncio.to_thread(played, KINDS[kind], 1000 * seed)
    (tmp_path / "surefoot.db").write_bytes(database)
    async with visited(tmp_path) as (client, visitor):
        reader = Reader(visitor, client)
        steps = [step async for step in client.steps(run_id)]
        children = {one.child_run_id for step in steps for one in step.attempts} - {None}
        for each in (run_id, *sorted(children)):
            await reader.check_run(each)
    assert reader.followed["card"] and reader.followed["bar"]
