"""The filters of the list of runs, read from its address."""

from datetime import datetime
from typing import Any

from surefoot.errors import Forbidden, NotFound
from surefoot_console import forms
from surefoot_console.api import Api
from surefoot_console.urls import Url

FILTERS = ("flow", "status", "label", "error", "since", "until")


def given(url: Url) -> dict[str, str]:
    return {name: text for name in FILTERS if (text := url.get(name).strip())}


async def options(api: Api, url: Url, now: datetime) -> dict[str, Any]:
    """For `calls.runs`. Times are in the zone of `now`."""
    wanted = given(url)
    name = wanted.get("flow", "")
    is_whole = bool(name) and await _is_flow(api, name)
    label, has_value, value = wanted.get("label", "").partition("=")
    if "label" in wanted and not has_value:
        raise forms.invalid("a label is written as `name=value`")
    return {
        "flow": name if is_whole else None,
        "flow_contains": "" if is_whole else name,
        "status": wanted.get("status"),
        "labels": {label.strip(): value.strip()} if has_value else None,
        "error": wanted.get("error"),
        "since": forms.time(wanted.get("since"), "`since`", now),
        "until": forms.time(wanted.get("until"), "`until`", now),
    }


async def _is_flow(api: Api, name: str) -> bool:
    try:
        await api.get_flow(name, brief=True)
    except (NotFound, Forbidden):
        return False
    return True
