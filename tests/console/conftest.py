import aiohttp
import pytest
from playwright.async_api import async_playwright, expect

from surefoot_console import create_app
from surefoot_executors import email, http
from surefoot_executors.kit import Settings, serving
from tests.console.visiting import Visitor
from tests.services.orchestrator import orchestrator
from tests.services.programs import program
from tests.services.web import site  # noqa: F401

expect.set_options(timeout=30_000)


@pytest.fixture
async def server(tmp_path, monkeypatch):
    """An orchestrator with the console, and an executor for `http` and `email` steps."""
    monkeypatch.setenv("SUREFOOT_SECRET_KEY", "hush-hush-1234")
    async with serving([http.KIND, email.KIND], Settings(token="executor")) as executor:
        settings = {"http": "127.0.0.1:0", "executors": (executor,), "executor_token": "executor"}
        async with orchestrator(tmp_path, create_app, **settings) as server:
            server.url = f"http://{server.http_address}"
            yield server
            server.hurry()


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
async def stranger(server):
    """Keeps cookies, and has none yet."""
    async with aiohttp.ClientSession(
        server.url, cookie_jar=aiohttp.CookieJar(unsafe=True)
    ) as session:
        yield Visitor(session)


@pytest.fixture
async def visitor(server):
    """Has the token, and runs no scripts."""
    headers = {"Authorization": f"Bearer {server.token}"}
    async with aiohttp.ClientSession(server.url, headers=headers) as session:
        yield Visitor(session)


@pytest.fixture
async def browser():
    """The headless shell needs less than half of the processor time that all of Chromium does."""
    chromium = program("chromium-headless-shell")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield browser
        await browser.close()


@pytest.fixture
async def open_page(server, browser):
    """A blank tab of someone who is signed in. A script's error or a breach of policy fails."""
    faults = []

    async def open_page(token=server.token, **options):
        page = await browser.new_page(base_url=server.url, timezone_id="Asia/Kolkata", **options)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        if token:
            await page.request.post("/sign-in", form={"token": token}, max_redirects=0)
            zone = {"name": "surefoot_zone", "value": "Asia/Kolkata", "url": server.url}
            await page.context.add_cookies([zone])
        return page

    yield open_page
    assert not faults


@pytest.fixture
async def page(open_page):
    return await open_page()
