"""Reads the console's pages as a browser without scripts would, and the flows that tests share."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property

import aiohttp
from multidict import CIMultiDictProxy
from selectolax.lexbor import LexborHTMLParser

from surefoot_console import create_app
from tests.services.orchestrator import orchestrator, publish
from tests.services.web import drop

ASK = {"id": "boss", "approval": {"message": "Ship it?"}}
ECHO = {"id": "echo", "transform": "${{ inputs }}"}


@dataclass
class Answer:
    status: int
    path: str
    headers: CIMultiDictProxy
    body: str

    @cached_property
    def tree(self):
        return LexborHTMLParser(self.body)

    def all(self, selector):
        return self.tree.css(selector)

    def texts(self, selector):
        return [" ".join(node.text().split()) for node in self.all(selector)]

    def text(self, selector):
        return self.texts(selector)[0]

    def link(self, text):
        return next(a.attributes["href"] for a in self.all("a") if a.text().strip() == text)

    def state(self, step_id):
        """What the canvas says of a step."""
        node = self.all(f"#node-{step_id} .node-state")[0]
        return (node.css_first(".status") or node).text().strip()


class Visitor:
    def __init__(self, http):
        self._http = http

    async def request(self, method, path, **options):
        async with self._http.request(method, path, **options) as response:
            body = await response.text()
            return Answer(response.status, response.url.path_qs, response.headers, body)

    async def get(self, path, **options):
        return await self.request("GET", path, **options)

    async def post(self, path, data=None, **options):
        return await self.request("POST", path, data=data, **options)

    async def submit(self, page, selector, typed=(), **options):
        """Sends one of a page's forms, with its hidden fields."""
        (form,) = page.all(selector)
        hidden = {one.attrs["name"]: one.attrs["value"] for one in form.css("input[type=hidden]")}
        return await self.post(form.attributes["action"], hidden | dict(typed), **options)


@asynccontextmanager
async def visited(data, **settings):
    """A client and a visitor of a server on a data folder that the test has made."""
    async with orchestrator(data, create_app, http="127.0.0.1:0", **settings) as server:
        headers = {"Authorization": f"Bearer {server.token}"}
        async with aiohttp.ClientSession(f"http://{server.http_address}", headers=headers) as http:
            yield server.client, Visitor(http)


async def run_of(client, *steps, inputs=None, name="flow"):
    """Returns once the run has ended or needs a person."""
    await publish(client, name, *steps)
    return await client.run(name, inputs)


def loop_of(size, failing=(), at_once=5):
    value = f"${{{{ {list(failing)}.includes(index) ? item.no.such : item }}}}"
    body = {"id": "one", "transform": value, "continue_on_error": True}
    items = [{"n": n} for n in range(size)]
    loop = {"items": items, "mode": "parallel", "at_once": at_once, "steps": [body]}
    return {"id": "each", "loop": loop}


def lost_charge(site):
    """A step whose request arrives and is never answered."""
    request = {"method": "POST", "url": site.route("/charge", drop), "json": {"cents": 1200}}
    return {"id": "charge", "http": request}
