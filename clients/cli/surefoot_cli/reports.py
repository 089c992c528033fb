"""What `--json` prints."""

import json
import shutil
import sys
import tempfile
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import datetime

from surefoot.async_client import AsyncClient
from surefoot.exact_json import Encoder
from surefoot.large import AsyncLargeList
from surefoot.records import Error, Json, Run


async def print_run(client: AsyncClient, run: Run, path: str | None = None) -> None:
    steps = client.steps(run.id, paths=[path] if path else [])
    await print_json({**vars(run), "steps": steps})


async def print_json(value: Json) -> None:
    """Prints records and users' data. An async generator is printed as a list, item by item.

    A large list is read whole, except in such an item, where it stays a reference.
    """
    # Nothing is printed until all is there, so that a refusal never follows half a value.
    with tempfile.SpooledTemporaryFile(2**22, "w+", encoding="ascii") as spool:
        await _write(value, spool.write)
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout)
    print(flush=True)


def to_text(value: Json, indent: int | None = None) -> str:
    """JSON for people to read, with each large list as a reference."""
    return Encoder(_with_references, indent=indent, separators=None).encode(value)


class _NotYetRead(Exception):
    """The value holds something that has to be read from the server."""


async def _write(value: Json, write: Callable[[str], object]) -> None:
    members = value.values() if isinstance(value, dict) else ()
    if not any(isinstance(member, AsyncGenerator) for member in members):
        with suppress(_NotYetRead):
            write(_WHOLE.encode(value))
            return
    if isinstance(value, dict):
        for index, (key, member) in enumerate(value.items()):
            write(f"{', ' if index else '{'}{json.dumps(key)}: ")
            await _write(member, write)
        write("}")
        return
    write("[")
    separator = ""
    async for item in _each(value) if isinstance(value, list) else value:
        write(separator)
        if isinstance(value, AsyncGenerator):
            write(_REFERRING.encode(item))
        else:
            await _write(item, write)
        separator = ", "
    write("]")


async def _each(items: list[Json]) -> AsyncGenerator[Json, None]:
    for item in items:
        yield item


def _plain(value: object) -> Json:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if isinstance(value, Error):
        return {
            "code": value.code,
            "message": value.message,
            "stepId": value.step_id,
            "stepName": value.step_name,
            "attempt": value.attempt,
            "details": value.details,
            "path": value.path,
            "tries": value.tries,
            "setting": value.setting,
        }
    if is_dataclass(value):
        return vars(value)
    raise _NotYetRead


def _with_references(value: object) -> Json:
    if isinstance(value, AsyncLargeList):
        return {"$large": value.id, "length": len(value)}
    return _plain(value)


_WHOLE = Encoder(_plain, ensure_ascii=True, separators=None)
_REFERRING = Encoder(_with_references, ensure_ascii=True, separators=None)
