"""Changing a published flow in Chromium."""

from pathlib import Path

from playwright.async_api import expect

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.flows import allowed_settings, flow_schema, read_document
from surefoot_server.flows.kinds import KINDS
from tests.console.editor.generating import generated_flow
from tests.console.editor.people import card, downloaded, open_editor

EXAMPLES = sorted(Path(__file__).parents[3].glob("examples/*/flow.yaml"))
FLOW = """\
name: it
steps:
  # The start.
  - id: first
    transform: {total: 3.10, key: hush-hush-1234}  # Stays.
  - id: second
    transform: ${{ nodes.first.output.total }}
  - id: third
    transform: 3
"""


async def source_of(client, name="it"):
    return (await client.send(pb.GetFlowSourceRequest(name=name))).source


async def test_opening_every_step_changes_no_byte(page, client):
    names = [(await client.publish(path)).name for path in EXAMPLES]
    names.append((await client.publish_source(generated_flow(1))).name)
    for name in names:
        await open_editor(page, name)
        await page.evaluate("""() => {
            for (const step of document.querySelectorAll(".node-button")) {
                step.click();
                for (const at of [0, 1]) {
                    document.querySelectorAll("[role=tab]")[at].click();
                    for (const it of document.querySelectorAll("#inspector textarea")) it.focus();
                }
            }
        }""")
        assert await downloaded(page) == await source_of(client, name)
        await expect(page.locator("#saved")).to_have_text("v1, no changes")


async def test_every_kind_and_setting_of_the_schema_can_be_switched_on_and_off(page, client):
    steps = "".join(f"  - id: a_{kind}\n    {kind}: {{}}\n" for kind in KINDS)
    text = f"name: it\nsteps:\n{steps}"
    await client.send(pb.SaveWorkingCopyRequest(name="it", source=text))
    person = await open_editor(page, "it")

    async def flip_each(expected):
        switches = page.get_by_role("switch")
        assert await switches.count() == len(expected)
        flip = """n => {
            for (let at = 0; at < n; at++) document.querySelectorAll(".switch")[at].click();
        }"""
        await page.evaluate(flip, len(expected))
        switched_on = read_document(await downloaded(page)).data
        await page.evaluate(flip, len(expected))
        return switched_on

    keys = flow_schema()["properties"].keys() - {"$schema"}
    assert (await flip_each(keys - {"name", "steps"})).keys() == keys
    # One kind for each set of settings. A switch is the same on each kind that has it.
    kinds = {frozenset(allowed_settings(it)) - {"with", "set"}: it for it in KINDS}
    flipped = set()
    for settings in sorted(kinds, key=len, reverse=True):
        kind = kinds[settings]
        await person.press(f"a_{kind}")
        await person.press("Run settings", "tab")
        await expect(page.get_by_role("switch")).to_have_count(len(settings))
        if not settings <= flipped:
            step = (await flip_each(settings))["steps"][list(KINDS).index(kind)]
            assert step.keys() == {"id", kind, *settings}
            flipped |= settings
    assert await downloaded(page) == text


async def test_steps_are_renamed_moved_copied_wrapped_and_deleted(page, client):
    await client.publish_source(FLOW)
    person = await open_editor(page, "it")
    order = page.locator(".node-button")
    await person.press("first")
    await person.type("Step id", "second_to_none")
    assert await downloaded(page) == FLOW.replace("first", "second_to_none")
    await person.press("Undo")

    await person.press("third")
    untouched = await card(page, "second").element_handle()
    for key in ("Alt+ArrowUp", "d", "w"):
        await page.keyboard.press(key)
    await expect(order).to_have_text(["first", "third", "scope1", "third1", "second"])
    assert await untouched.evaluate("card => card.isConnected")
    await card(page, "second").drag_to(
        person.find("button", "Add a step before third1").locator("..")
    )
    await expect(order).to_have_text(["first", "third", "scope1", "second", "third1"])
    await person.press("third")
    await person.press("Move elsewhere")
    await person.press("Move third before first")
    await page.keyboard.press("Delete")
    await expect(order).to_have_text(["first", "scope1", "second", "third1"])
    changed = await downloaded(page)

    for _ in range(6):
        await page.keyboard.press("Control+z")
    assert await downloaded(page) == FLOW
    for _ in range(6):
        await page.keyboard.press("Control+Shift+z")
    assert await downloaded(page) == changed


async def test_branches_error_paths_and_options_are_filled_in(page, client):
    await client.publish_source(FLOW)
    person = await open_editor(page, "it")
    await person.press("Triggers", "switch")
    await person.press("Add to Triggers")
    await person.select("Kind of value for Item 1 of Triggers", "Webhook")
    await person.press("Add Verify")
    await person.select("Verify", "stripe")
    await person.add("before third", "If", "check")
    await expect(page.locator("#inspector")).to_contain_text("Press + on the canvas to add one")
    await person.add("at the end of else of check", "Loop", "each")
    await expect(page.locator('[data-pointer$="/items"]')).to_contain_text("or choose While")
    await expect(card(page, "each")).not_to_contain_text("iterations")
    await person.press("Add Tolerate")
    await person.type("Tolerate", "2%")
    await person.press("third")
    await person.press("Run settings", "tab")
    await person.press("Error path", "switch")
    await person.add("at the end of on_error of third", "Transform", "instead")
    await person.press("third")
    await person.press("Run settings", "tab")
    await expect(person.find("combobox", "Then")).to_contain_text("Default: end here")
    await person.select("Then", "continue")

    flow = read_document(await downloaded(page)).data
    assert flow["triggers"] == [{"webhook": "", "secret": "", "verify": "stripe"}]
    check, third = flow["steps"][2:]
    assert check["if"] == {"else": [{"id": "each", "loop": {"tolerate": "2%", "steps": []}}]}
    assert third["on_error"] == {"steps": [{"id": "instead", "transform": ""}], "then": "continue"}


async def test_problems_show_under_their_fields(page, client):
    await client.publish_source(
        "name: it\nsteps: [{id: group, scope: [{id: pay, http: {method: POST, url: 'http://a'}}]}]"
    )
    person = await open_editor(page, "it")
    await person.press("group")
    await person.press("Run settings", "tab")
    await person.press("Retry on failure", "switch")
    await person.press("Skip step if", "switch")
    await person.type("Skip step if", "1 +")
    field = page.locator('#inspector [data-pointer="/steps/0/skip_if"]')
    await expect(field).to_contain_text("This expression does not parse")
    await expect(page.locator('[data-pointer="/steps/0/retry"]')).to_contain_text("repeat pay")
    await expect(card(page, "pay").get_by_label("1 problem")).to_be_visible()
    await page.keyboard.type(" 1")
    await expect(field.locator(".finding")).to_have_count(0)
    await person.press("Publish")
    await expect(page.get_by_role("dialog")).to_contain_text("cannot be published yet")


async def test_a_second_look_or_a_slip_in_a_field_loses_nothing(page, client):
    text = """\
name: it
steps:
  - id: sums
    transform:
      p: 1
      q: ${{ `${1}` }}
    timeout: &limit 7s
  - id: rows
    sql: {database: db, query: 'select id, "e mail", größe from t where id > :least'}
    cache: 3h
    timeout: *limit
  - id: each
    loop:
      items: ${{ nodes.rows.output }}
      mode: parallel
      at_once: 3
      steps: [{id: code, script: "def main(): pass"}]
"""
    await client.publish_source(text)
    person = await open_editor(page, "it")
    panel = page.locator("#inspector")
    await expect(card(page, "sums")).to_contain_text("`${1}`")
    await person.press("sums")
    await person.type("Name 2 of Transform", "p")
    await expect(panel).to_contain_text("Another entry has this name")
    await person.type("Value 1 of Transform", "1,5")
    await expect(panel).to_contain_text("This is not a number")
    for kind in ("Expression", "List", "Object"):
        await person.select("Kind of value for Transform", kind)
    await person.press("rows")
    await expect(panel).to_contain_text("“Step inputs” gives no value for least")
    await person.press("code")
    await person.type("Script", "d")  # Over coloured text, which must not bring in a style.
    await person.press("Undo")
    await person.press("each")
    await expect(page.locator(".columns code")).to_have_text(["id", "e mail", "größe"])
    for mode in ("While", "Parallel"):
        await person.press(mode, "radio")
    await person.press("rows")
    await person.press("Run settings", "tab")
    for _ in range(2):
        await person.press("Cache result", "switch")
    assert await downloaded(page) == text

    await person.press("sums")
    await expect(panel).to_contain_text("A change here reaches rows too")
    await person.press("Move down")
    await expect(page.locator("#notices")).to_contain_text("its value was copied")


async def test_the_yaml_and_the_canvas_follow_each_other(page, client):
    await client.publish_source(FLOW)
    person = await open_editor(page, "it")
    await person.press("YAML")
    yaml = person.find("textbox", "The flow as YAML")
    await yaml.get_by_text("third").click()
    await expect(person.find("textbox", "Step id")).to_have_value("third")
    await person.type("Transform", "42")
    await expect(yaml).to_contain_text("transform: 42")

    await yaml.click()
    await page.keyboard.press("Control+End")
    await page.keyboard.insert_text("  - {id: <b>x</b>, transform: 4")
    await expect(page.locator("#notices")).to_contain_text("The canvas waits")
    await page.keyboard.type("}")
    await expect(person.find("button", "<b>x</b>")).to_be_visible()
    await expect(page.locator("#yaml")).to_contain_text("Line 10: the id")


async def test_a_draft_outlives_a_reload_and_a_lost_connection(page, open_page, client):
    await client.publish_source(FLOW)
    person = await open_editor(page, "it")
    await person.press("third")
    await person.type("Transform", "4")
    await page.reload()
    await expect(page.locator("#saved")).to_have_text("Draft from v1, saved")

    other = await open_editor(await open_page(), "it")
    assert await downloaded(other.page) == FLOW.replace(": 3\n", ": 4\n")
    await page.route("**/editor/SaveWorkingCopy", lambda route: route.abort())
    await person.press("third")
    await person.type("Transform", "5")
    await expect(page.locator("#notices")).to_contain_text("Not saved")
    await page.unroute("**/editor/SaveWorkingCopy")
    await expect(page.locator("#saved")).to_have_text("Draft from v1, saved")

    await other.press("third")
    await other.type("Transform", "6")
    await other.press("Load the other")
    await expect(other.find("textbox", "Transform")).to_have_value("5")
    await other.page.goto("/editor")
    await expect(other.page.get_by_role("link", name="it", exact=True)).to_be_visible()


async def test_publishing_over_someone_elses_version_is_refused(page, client):
    await client.publish_source(FLOW)
    person = await open_editor(page, "it")
    await person.press("Triggers", "switch")
    await person.press("Add to Triggers")
    await person.type("Schedule", "@daily")
    await person.press("Publish")
    dialog = page.get_by_role("dialog")
    await expect(dialog).to_contain_text("Adds the schedule @daily")

    theirs = FLOW.replace("3.10", "3.20")
    await client.publish_source(theirs)
    await person.press("Publish")
    await expect(dialog.get_by_role("alert")).to_contain_text("version")
    assert await source_of(client) == theirs
    await person.press("Cancel")
    await person.press("Publish")
    await person.press("Apply my changes to v2")
    await person.press("Publish")
    await expect(dialog.locator("ins")).to_have_text(["+triggers:", '+  - schedule: "@daily"'])
    await person.press("Publish")
    await expect(page.locator("#saved")).to_have_text("v3, no changes")
    assert await source_of(client) == theirs + 'triggers:\n  - schedule: "@daily"\n'


async def test_one_step_is_tried_with_the_outputs_of_the_last_run(page, client):
    await client.publish_source(FLOW)
    whole = await client.run("it")
    person = await open_editor(page, "it")
    await person.press("third")
    await person.select("Kind of value for Transform", "From node")
    await person.press("Transform: choose a value")
    await expect(page.get_by_role("option", name="first.output.total")).to_contain_text("3.10")
    await person.choose("nodes.first.output.total")
    await person.press("Try this step")
    await person.press("Run")
    await expect(card(page, "third")).to_contain_text("Succeeded")
    await expect(card(page, "first")).not_to_contain_text("Succeeded")
    await person.press("Last run", "tab")
    await expect(page.locator("#inspector pre")).to_have_text("3.10")

    await person.press("first")
    await person.type("Step id", "renamed")
    await expect(page.locator("#saved")).to_have_text("Draft from v1, saved")
    person = await open_editor(page, "it")
    await person.press("third")
    await person.press("Try this step")
    await person.press("Run")
    await expect(page.locator("#run")).to_contain_text(f"run {whole.id} has no step renamed")


async def test_a_try_paints_the_iteration_that_failed(page, client):
    inner = "{id: check, transform: '${{ item.a.b }}', continue_on_error: true}"
    steps = "[{id: each, loop: {items: '${{ inputs.rows }}', steps: [" + inner + "]}}]"
    await client.publish_source("name: it\ninputs: {rows: {type: array}}\nsteps: " + steps)
    person = await open_editor(page, "it")
    await person.press("Try")
    await page.get_by_label("rows").fill('[{"a": {"b": 1}}, {}')
    await person.press("Run")
    await expect(page.get_by_role("dialog")).to_contain_text("rows is not JSON")
    await page.get_by_label("rows").fill('[{"a": {"b": 1}}, {}]')
    await person.press("Run")
    await expect(card(page, "each")).to_contain_text("1 ok, 1 failed")
    await expect(card(page, "check")).to_contain_text("Failed, the flow went on")
    await expect(card(page, "check")).to_contain_text("Index 1, item {}")
    await person.press("Clear the results")
    await person.press("check")
    await person.press("Try this step")
    await person.press("Run")
    await expect(card(page, "check")).to_contain_text("Index 1")


async def test_only_a_developer_is_offered_the_editor(stranger, client):
    await client.publish_source(FLOW)
    for role, status in (("operator", 403), ("developer", 200)):
        made = await client.send(pb.CreateTokenRequest(name=role, role=role))
        headers = {"Authorization": f"Bearer {made.token}"}
        for path in ("/editor", "/flows/it/edit"):
            assert (await stranger.request("GET", path, headers=headers)).status == status
        for path in ("/flows", "/flows/it"):
            links = (await stranger.request("GET", path, headers=headers)).text(".heading")
            assert ("Edit" in links or "New flow" in links) == (status == 200)
