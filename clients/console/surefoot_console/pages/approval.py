"""The page behind a signed link: one question and two buttons, with no sign-in."""

from collections.abc import Mapping

from aiohttp import web

from surefoot.errors import NotFound, SurefootError
from surefoot_console import forms
from surefoot_console.api import API
from surefoot_console.templating import redirect, render


async def page(request: web.Request) -> web.Response:
    return await _show(request, {})


async def answer(request: web.Request) -> web.Response:
    form = await forms.read(request)
    try:
        await request.app[API].answer_approval(
            request.match_info["link"],
            reject=forms.is_rejection(form),
            by=form.get("by", ""),
            comment=form.get("comment", ""),
            request_id=forms.request_id(request, form),
        )
    except SurefootError as refusal:
        return await _show(request, form, refusal)
    return redirect(request.rel_url.raw_path)


async def _show(
    request: web.Request, typed: Mapping[str, str], refusal: SurefootError | None = None
) -> web.Response:
    try:
        approval = await request.app[API].get_approval(request.match_info["link"])
    except NotFound as unknown:
        return render(request, "approval.html", unknown, approval=None)
    return render(request, "approval.html", refusal, approval=approval, typed=typed)
