"""Two ways to work the editor, and what the tests ask of its page."""

from pathlib import Path

from playwright.async_api import expect

# 0 if the element has the focus, and otherwise 1 or -1 for whether it lies ahead or behind.
_DIRECTION = """element => {
    const target = element.getRootNode().host ?? element;
    if (target === document.activeElement) return 0;
    const position = document.activeElement.compareDocumentPosition(target);
    return position & Node.DOCUMENT_POSITION_FOLLOWING ? 1 : -1;
}"""


class WithMouse:
    def __init__(self, page):
        self.page = page

    def find(self, role, name):
        return self.page.get_by_role(role, name=name, exact=True)

    async def reach(self, control):
        await control.click()

    async def press(self, name, role="button"):
        await self.find(role, name).last.click()

    async def select(self, name, option):
        await self.find("combobox", name).select_option(label=option)

    async def choose(self, option):
        await self.page.get_by_role("option").get_by_text(option, exact=True).click()

    async def type(self, name, text):
        await self.reach(self.find("textbox", name))
        await self.page.keyboard.press("Control+a")
        await self.page.keyboard.type(text[:8])
        if rest := text[8:]:  # Pasted, which is quicker.
            await self.page.keyboard.insert_text(rest)

    async def refer(self, name, path):
        await self.select(f"Kind of value for {name}", "From node")
        await self.press(f"{name}: choose a value")
        await self.choose(path)
        await expect(self.find("button", f"{name}: {path}")).to_be_visible()

    async def add(self, where, kind, id):
        await self.press(f"Add a step {where}")
        await self.choose(kind)
        await expect(self.find("textbox", "Step id")).to_be_focused()
        await self.page.keyboard.type(id)


class WithKeyboard(WithMouse):
    """Gets to each control with Tab, so one that Tab cannot reach fails the test."""

    async def reach(self, control):
        element = await control.element_handle()
        for _ in range(100):
            if not (direction := await element.evaluate(_DIRECTION)):
                return
            await self.page.keyboard.press("Tab" if direction > 0 else "Shift+Tab")
        raise AssertionError(f"Tab does not reach {control}")

    async def press(self, name, role="button"):
        if role == "radio":
            await self.reach(self.page.get_by_role("radio", checked=True))
            while not await self.find(role, name).is_checked():
                await self.page.keyboard.press("ArrowRight")
        else:
            await self.reach(self.find(role, name).last)
            await self.page.keyboard.press("Space" if role == "switch" else "Enter")

    async def select(self, name, option):
        await self.reach(self.find("combobox", name))
        while await self.find("combobox", name).input_value() != option:
            await self.page.keyboard.press("ArrowDown")

    async def choose(self, option):
        await self.page.keyboard.insert_text(option)
        await self.page.keyboard.press("Enter")
        await expect(self.page.get_by_role("dialog")).to_have_count(0)


async def open_editor(page, name):
    await page.goto(f"/flows/{name}/edit")
    await expect(page.locator("#problems")).not_to_be_empty()
    return WithMouse(page)


async def download(page):
    async with page.expect_download() as started:
        await page.locator("#download").dispatch_event("click")
    return Path(await (await started.value).path())


async def downloaded(page):
    return (await download(page)).read_bytes().decode()


def card(page, step_id):
    return page.locator(f'.node[data-step="{step_id}"]')
