"""Those who start runs and send events. They keep trying, and take a refusal at its word."""

import asyncio
import uuid
from collections import Counter

import aiohttp

from surefoot import SurefootError

SECRET = "the-hooks-own"
EVENT_HOOK = {
    "webhook": "go",
    "secret": "HOOK",
    "send": {"event": "go", "key": "${{ body.group }}"},
}
_REFUSALS = ("disk_full", "database_unavailable", "server_unavailable")
_PAUSE = 0.2


class Senders:
    """After a refusal a sender makes a new request, so a refused one that ran would show twice.

    After no answer it sends the same request, with the same key.
    """

    def __init__(self, deployment, http, random):
        self.tries = Counter()
        self._deployment = deployment
        self._http = http
        self._random = random

    async def by_api(self, flow, inputs):
        return (await self._call(self._deployment.client.start, flow, inputs)).id

    async def by_webhook(self, flow, inputs):
        return (await self._deliver(flow, inputs))["run_id"]

    async def event_by_api(self, data):
        await self._call(self._deployment.client.send_event, "go", data["group"], data)

    async def event_by_webhook(self, data):
        await self._deliver(EVENT_HOOK["webhook"], data)

    async def _call(self, method, *arguments):
        while True:
            try:
                return await method(*arguments)
            except SurefootError as error:
                assert error.problems[0].code in _REFUSALS, error
            self.tries["refused"] += 1
            await asyncio.sleep(_PAUSE)

    async def _deliver(self, hook, body):
        key = uuid.uuid4().hex
        while True:
            try:
                status, answer = await self._post(hook, body, key)
            except aiohttp.ClientError:
                self.tries["unanswered"] += 1
            else:
                if status == 202:
                    return answer
                assert status == 503 and answer["problems"][0]["code"] in _REFUSALS, answer
                self.tries["refused"] += 1
                key = uuid.uuid4().hex
            await asyncio.sleep(_PAUSE)

    async def _post(self, hook, body, key):
        while not (up := [one for one in self._deployment.servers if one.http_address]):
            await asyncio.sleep(_PAUSE)
        url = f"http://{self._random.choice(up).http_address}/hooks/{hook}"
        headers = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": key}
        async with self._http.post(url, json=body, headers=headers) as response:
            return response.status, await response.json(content_type=None)
