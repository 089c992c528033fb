"""What the editor's scripts ask for. Each request is JSON, in the field `request` of a form."""

import asyncio
import base64
import json

from aiohttp import web
from google.protobuf import json_format

from surefoot.errors import SurefootError, Unavailable
from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_console import forms
from surefoot_console.api import API
from surefoot_console.editor import archive, results
from surefoot_console.templating import Clock

# These go to the API as they are.
_PASSED_ON = (
    *("GetFlowSchema", "CheckFlow", "GetFlowSource", "GetWorkingCopy", "SaveWorkingCopy"),
    *("PublishFlow", "StartRun", "CancelRun"),
)


async def answer(request: web.Request) -> web.Response:
    text = (await forms.read(request)).get("request", "")
    try:
        return web.json_response(await _answer(request, request.match_info["action"], text))
    except SurefootError as error:
        problems = [
            {"code": one.code, "message": one.message, "hint": one.hint} for one in error.problems
        ]
        status = 503 if isinstance(error, Unavailable) else 400
        return web.json_response({"problems": problems}, status=status)


async def _answer(request: web.Request, call: str, text: str) -> object:
    api = request.app[API]
    if call == "results":
        return await results.of_runs(api, Clock(request), results.read(text, results.Wanted))
    if call == "outputs":
        return await results.outputs(api, results.read(text, list[results.Place]))
    if call == "archive":
        packed = await asyncio.to_thread(archive.zipped, results.read(text, archive.Contents))
        return {"zip": base64.b64encode(packed).decode()}
    if call not in _PASSED_ON:
        raise web.HTTPNotFound
    try:
        message = json_format.ParseDict(json.loads(text), getattr(pb, f"{call}Request")())
    except (ValueError, TypeError, RecursionError, json_format.ParseError):
        raise forms.invalid(f"the request is not a {call}Request") from None
    return json_format.MessageToDict(
        await api.send(message),
        always_print_fields_with_no_presence=True,
        preserving_proto_field_name=True,
    )
