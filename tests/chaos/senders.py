"""Those who start runs. They try until they are given a run, and take a refusal at its word."""

import asyncio
import uuid
from collections import Counter

import aiohttp

from surefoot import SurefootError

SECRET = "the-hooks-own"
_REFUSALS = ("disk_full", "database_unavailable")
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
        while True:
            try:
                return (await self._deployment.client.start(flow, inputs)).id
            except SurefootError as error:
                assert error.problems[0].code in _REFUSALS, error
            self.tries["refused"] += 1
            await asyncio.sleep(_PAUSE)

    async def by_webhook(self, flow, inputs):
        key = uuid.uuid4().hex
        while True:
            try:
                status, answer = await self._post(flow, inputs, key)
            except aiohttp.ClientError:
                self.tries["unanswered"] += 1
            else:
                if status == 202:
                    return answer["run_id"]
                assert status == 503 and answer["problems"][0]["code"] in _REFUSALS, answer
                self.tries["refused"] += 1
                key = uuid.uuid4().hex
            await asyncio.sleep(_PAUSE)

    async def _post(self, flow, inputs, key):
        while not (up := [one for one in self._deployment.servers if one.http_address]):
            await asyncio.sleep(_PAUSE)
        url = f"http://{self._random.choice(up).http_address}/hooks/{flow}"
        headers = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": key}
        async with self._http.post(url, json=inputs, headers=headers) as response:
            return response.status, await response.json(content_type=None)
