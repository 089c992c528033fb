"""Building a flow from nothing in Chromium, with no YAML typed."""

import re
from pathlib import Path

import pytest
from aiohttp import web
from playwright.async_api import expect

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.flows import read_document
from tests.console.editor.people import WithKeyboard, WithMouse, card

README = (Path(__file__).parents[3] / "README.md").read_text()
REMINDERS = """\
name: remind-overdue
inputs:
  days:
    type: integer
    default: 30
steps:
  - id: overdue
    sql:
      database: ${{ secrets.BILLING_DB }}
      query: select email, name from invoices where age > :days
    with:
      days: ${{ inputs.days }}
    stop_if:
      when: result.row_count === 0
      as: skipped
  - id: each
    loop:
      items: ${{ nodes.overdue.output }}
      mode: parallel
      steps:
        - id: remind
          email:
            server: ${{ secrets.SMTP }}
            from: billing@example.com
            to: ${{ item.email }}
            subject: Your invoice is overdue
            text: Hello ${{ item.name }}
          retry:
            extra_attempts: 3
            delay: 2s
          continue_on_error: true
"""


@pytest.mark.parametrize("way", [WithMouse, WithKeyboard])
async def test_the_readmes_flow_is_built_tried_and_published(page, client, site, way):
    called = []

    async def answer(request):
        called.append(request.path)
        return web.json_response({})

    urls = {it: site.route(f"/{it}/A7", answer) for it in ("charges", "refunds", "parcels")}
    person = way(page)

    async def add_post(where, id, what):
        await person.add(where, "HTTP", id)
        await person.type("URL", urls[what].replace("A7", "${{ inputs.order }}"))
        await person.type("Method", "POST")
        await person.press("Run settings", "tab")

    await page.goto("/flows/order/edit")
    await person.press("Inputs", "switch")
    for name in ("order", "customer"):
        await person.press("Add to Inputs")
        await page.keyboard.type(name)
        for key in ("Tab", "Tab", "ArrowDown"):  # Its type is the first, `string`.
            await page.keyboard.press(key)
    await person.press("Concurrency", "switch")
    await person.refer("Key", "inputs.customer")
    await add_post("at the end of the flow", "charge", "charges")
    await person.press("Undo", "switch")
    await add_post("at the end of undo of charge", "refund", "refunds")
    await add_post("at the end of the flow", "ship", "parcels")
    await person.press("Rate limit", "switch")
    for name, text in (("Key", "carrier"), ("Max", "5"), ("Per", "1s")):
        await person.type(name, text)
    await person.add("at the end of the flow", "Wait for an event", "arrival")
    await person.type("Event", "delivered")
    await person.refer("Key", "inputs.order")
    await person.type("Timeout", "14d")

    await person.press("Try")
    await person.reach(page.get_by_role("dialog").get_by_label("order"))
    await page.keyboard.type("A7")
    await page.keyboard.press("Tab")
    await page.keyboard.type("kim\n")
    await expect(card(page, "arrival")).to_contain_text("Waiting")
    await client.send(pb.SendEventRequest(event="delivered", key="A7"))
    await expect(page.locator("#run")).to_contain_text("Succeeded")
    assert called == ["/charges/A7", "/parcels/A7"]

    await person.press("Publish")
    await expect(page.get_by_role("dialog")).to_contain_text("+name: order")
    await person.press("Publish")
    await expect(page.locator("#saved")).to_have_text("v1, no changes")
    written = README.split("```yaml\n")[1].split("```")[0]
    local = re.sub(r"https://[\w.]+", urls["charges"].removesuffix("/charges/A7"), written)
    assert (await client.get_flow("order")).definition == read_document(local).data


async def test_a_loop_over_a_query_is_built_from_picked_values(page, client, mail_server):
    person = WithKeyboard(page)
    await page.goto("/flows")
    await person.press("New flow", "link")
    await person.reach(page.get_by_label("Name"))
    await page.keyboard.type("remind-overdue\n")

    await person.press("Inputs", "switch")
    await person.press("Add to Inputs")
    await page.keyboard.type("days")
    await person.select("Type", "integer")
    await person.press("Add Default")
    await person.select("Kind of value for Default", "Number")
    await person.type("Default", "30")

    await person.add("at the end of the flow", "SQL", "overdue")
    await person.refer("Database", "secrets.BILLING_DB")
    await person.type("Query", "select email, name from invoices where age > :days")
    await person.press("Add to Step inputs")
    await page.keyboard.type("days")
    await person.refer("Value 1 of Step inputs", "inputs.days")
    await person.press("Run settings", "tab")
    await person.press("Stop flow if", "switch")
    await person.type("When", "result.row_count === 0")
    await person.select("The flow ends as", "skipped")

    await person.add("at the end of the flow", "Loop", "each")
    await person.press("Items: choose a value")
    await person.choose("nodes.overdue.output")
    await expect(page.locator(".columns code")).to_have_text(["email", "name"])
    await person.press("Parallel", "radio")

    await person.add("at the end of each", "Email", "remind")
    await person.refer("Server", "secrets.SMTP")
    await person.type("From", "billing@example.com")
    await person.refer("To", "item.email")
    await person.type("Subject", "Your invoice is overdue")
    await person.type("Text", "Hello ")
    await person.press("Insert a value into Text")
    await person.choose("item.name")
    await person.press("Run settings", "tab")
    await expect(person.find("switch", "Cache result")).to_have_count(0)
    await person.press("Retry on failure", "switch")
    await person.type("Extra attempts", "3")
    await person.type("Delay", "2s")
    await expect(page.locator("#inspector")).to_contain_text(
        "attempt 2 after 2 s, attempt 3 after 4 s, attempt 4 after 8 s"
    )
    await person.press("Continue on error", "switch")

    await person.press("Try")
    await person.press("Run")
    await expect(page.locator("#run")).to_contain_text("Succeeded")
    await expect(card(page, "each")).to_contain_text("2 ok")
    await expect(card(page, "remind")).to_contain_text("Succeeded")
    texts = {mail.message.get_content().strip() for mail in mail_server.mails}
    assert texts == {"Hello Ann", "Hello Bo"}
    assert [flow async for flow in client.flows()] == []

    await person.press("Publish")
    await expect(page.get_by_role("dialog")).to_contain_text("+name: remind-overdue")
    await person.press("Publish")
    await expect(page.locator("#saved")).to_have_text("v1, no changes")
    published = await client.send(pb.GetFlowSourceRequest(name="remind-overdue"))
    assert published.source == REMINDERS
