"""A flow and its script files as a ZIP archive, laid out as `surefoot publish` expects them."""

import io
import posixpath
import zipfile

import msgspec


class Contents(msgspec.Struct):
    # That of the flow's file.
    name: str
    text: str
    files: dict[str, bytes]


def zipped(contents: Contents) -> bytes:
    """No entry leads out of the archive: for a `../`, the flow's file goes a folder deeper."""
    given = {contents.name: contents.text.encode(), **contents.files}
    files = {
        posixpath.normpath(path.replace("\\", "/")).lstrip("/"): content
        for path, content in given.items()
    }
    folder = "flow/" * max(path.split("/").count("..") for path in files)
    entries = {posixpath.normpath(folder + path)[:1000]: it for path, it in files.items()}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in entries.items():
            archive.writestr(path, content)
    return packed.getvalue()
