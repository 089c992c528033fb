"""The filters of the list of runs, read from its address."""

from datetime import datetime
from typing import Any

from surefoot.errors import Forbidden, NotFound
from surefoot_console import forms
from surefoot_console.api import Api
from surefoot_console.urls import Url, is_label

FILTERS = ("flow", "status", "label", "error", "since", "until")


def given(url: Url) -> dict[str, str]:
    names = (name for name in url.query if name in FILTERS or is_label(name))
    return {name: text for name in names if (text := url.get(name).strip())}


async def options(api: Api, url: Url, now: datetime) -> dict[str, Any]:
    """For `calls.runs`. Times are in the zone of `now`."""
    wanted = given(url)
    name = wanted.get("flow", "")
    is_whole = bool(name) and await _is_flow(api, name)
    return {
        "flow": name if is_whole else None,
        "flow_contains": "" if is_whole else name,
        "status": wanted.get("status"),
        "labels": _labels(url),
        "error": wanted.get("error"),
        "since": forms.time(wanted.get("since"), "`since`", now),
        "until": forms.time(wanted.get("until"), "`until`", now),
    }


def _labels(url: Url) -> dict[str, str]:
    labels: dict[str, str] = {}
    for text in filter(str.strip, url.labels):
        name, has_value, value = (part.strip() for part in text.partition("="))
        if not has_value:
            raise forms.invalid("a label is written as `name=value`")
        if labels.setdefault(name, value) != value:
            message = f"the label `{name}` is given twice"
            raise forms.invalid(
                message, "A run must have all the labels, and has one value of each."
            )
    return labels


async def _is_flow(api: Api, name: str) -> bool:
    try:
        await api.get_flow(name, brief=True)
    except (NotFound, Forbidden):
        return False
    return True
