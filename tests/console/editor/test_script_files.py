"""Scripts that are kept in files beside the flow."""

import io
import zipfile

import pytest
from playwright.async_api import expect

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_console.editor import archive
from tests.console.editor.people import download, downloaded, open_editor

FLOW = """\
name: it
steps:
  - id: total
    script: {file: total.py, include: [logo.png]}
"""
CODE = "\ufeffA = 1\r\n\r\n\r\ndef main():\r\n    return A  # é"
FILES = {"total.py": CODE.encode(), "logo.png": b"\x89PNG\0"}


def unzipped(file):
    with zipfile.ZipFile(file) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


async def test_a_changed_file_is_saved_tried_downloaded_merged_and_published(page, client):
    await client.publish_source(FLOW, files=FILES)
    person = await open_editor(page, "it")
    await person.press("total")
    await expect(page.locator("#inspector")).to_contain_text("5 bytes, not UTF-8 text")
    await person.reach(person.find("textbox", "File: content"))
    await page.keyboard.press("Control+End")
    await page.keyboard.insert_text("\nB = (")
    await expect(page.locator('[data-pointer$="/file"]')).to_contain_text("not valid Python")
    await page.keyboard.type(")")
    await page.locator("[type=file]").last.set_input_files(
        {"name": "other.png", "mimeType": "image/png", "buffer": b"\xff"}
    )
    await expect(page.locator("#inspector")).to_contain_text("1 byte,")
    await expect(page.locator("#saved")).to_have_text("Draft from v1, saved")
    await page.reload()
    changed = {"total.py": f"{CODE}\r\nB = ()".encode(), "logo.png": b"\xff"}
    await expect(page.locator("#problems")).to_have_text("No problems")
    assert unzipped(await download(page)) == {"it.yaml": FLOW.encode(), **changed}

    await person.press("Try")
    await person.press("Run")
    await expect(page.locator("#run")).to_be_visible()
    tried = await client.send(pb.GetFlowRequest(name="it", draft=1))
    assert "B = ()" in tried.flow.definition_json

    await client.publish_source(FLOW, files=FILES | {"total.py": CODE.replace("1", "2").encode()})
    await person.press("Publish")
    await expect(page.get_by_label("Changes to total.py")).to_contain_text("A = 2")
    await person.press("Apply my changes to v2")
    await person.press("Publish")
    await expect(page.get_by_label("Changes to total.py")).to_contain_text("+B = ()")
    await expect(page.get_by_role("dialog")).to_contain_text("logo.png changes")
    await person.press("Publish")
    await expect(page.locator("#saved")).to_have_text("v3, no changes")
    published = await client.send(pb.GetFlowSourceRequest(name="it"))
    assert published.source == FLOW
    assert published.files == changed | {"total.py": changed["total.py"].replace(b"1", b"2")}


async def test_code_moves_to_a_file_and_back_and_follows_a_new_name(page, client):
    code = "def main():\n    return 1\n"
    inline = "name: it\nsteps:\n  - id: one\n    script: |\n      def main():\n          return 1\n"
    await client.publish_source(inline)
    person = await open_editor(page, "it")
    await person.press("one")
    await person.press("In a file", "radio")
    await person.type("File", "lib/first.py")
    await person.press("Include a file")
    await person.type("Included file 1: content", "X = 1")
    files = unzipped(await download(page))
    assert files.pop("it.yaml").endswith(
        b"file: lib/first.py\n      include:\n        - helper.py\n"
    )
    assert files == {"lib/first.py": code.encode(), "helper.py": b"X = 1"}

    await person.press("Duplicate")
    await expect(page.locator("#inspector")).to_contain_text("A change here reaches one too")
    for _ in range(2):
        await person.press("Undo")
    assert unzipped(await download(page))["helper.py"] == b""
    await person.press("Remove included file 1")
    await person.press("In the flow", "radio")
    assert await downloaded(page) == inline
    await expect(page.locator("#saved")).to_have_text("v1, no changes")


@pytest.mark.parametrize(
    ("path", "flow", "entry"),
    [
        ("./a/../b.py", "it.yaml", "b.py"),
        ("../../lib/b.py", "flow/flow/it.yaml", "lib/b.py"),
        ("..\\b.py", "flow/it.yaml", "b.py"),
        ("/../srv/b.py", "it.yaml", "srv/b.py"),
    ],
)
def test_no_entry_leads_out_of_the_archive(path, flow, entry):
    packed = archive.zipped(archive.Contents("it.yaml", "text", {path: b"code"}))
    assert unzipped(io.BytesIO(packed)) == {flow: b"text", entry: b"code"}
