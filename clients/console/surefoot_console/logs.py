"""One page of a log, counted from its start or from its end."""

from dataclasses import dataclass

from surefoot.records import LogEntry, Step
from surefoot_console.api import Api

LINES = 200

# Before a page token in an address, it counts the page from the end.
_FROM_END = "-"


@dataclass(frozen=True)
class LogPage:
    """`entries` are oldest first. `turns` are the other pages, as their labels and places."""

    entries: list[LogEntry]
    is_from_end: bool
    turns: list[tuple[str, str]]


async def read(api: Api, run_id: str, step: Step | None, place: str) -> LogPage:
    """Of one record of a step, or else of the whole run."""
    from_end, token = place.startswith(_FROM_END), place.removeprefix(_FROM_END)
    path, tries = (step.path, step.tries or "") if step else (None, None)
    listing = api.calls.logs(run_id, path, tries=tries, newest_first=from_end)
    page = await api.page(listing, size=LINES, token=token)
    has_earlier, has_later = (page.next_token, token) if from_end else (token, page.next_token)
    turns = [
        ("First lines", "", has_earlier),
        ("Earlier lines", _FROM_END + page.next_token, from_end and has_earlier),
        ("Later lines", page.next_token, not from_end and has_later),
        ("Last lines", _FROM_END, has_later),
    ]
    entries = page.items[::-1] if from_end else page.items
    return LogPage(entries, from_end, [(label, to) for label, to, exists in turns if exists])


async def last_lines(api: Api, run_id: str, step: Step) -> list[LogEntry]:
    return (await read(api, run_id, step, _FROM_END)).entries
