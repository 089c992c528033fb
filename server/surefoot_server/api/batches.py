"""The calls that resume, replay or cancel every run that matches a filter."""

import math
from typing import Any

from surefoot.v1 import orchestrator_pb2 as pb
from surefoot_server.api import authorization, commands, fields
from surefoot_server.api.authentication import CALLER
from surefoot_server.api.reading import run_filter
from surefoot_server.api.requests import request_keys
from surefoot_server.api.statuses import problem_message
from surefoot_server.api.views import timestamp
from surefoot_server.engine.ports import Clock
from surefoot_server.problems import Problem, Refused, Unmet, refusal
from surefoot_server.store import SqlStore, audit, search
from surefoot_server.store.batches import Batch, Outcome
from surefoot_server.triggers.batches import finish_batch

_MOST_RUNS = 100_000
_SLOWEST_RATE = 1 / 86_400


class Batching:
    def __init__(self, store: SqlStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    async def StartBatch(self, request: pb.StartBatchRequest) -> pb.StartBatchResponse:
        if (action := request.WhichOneof("action")) is None:
            raise fields.invalid("action", "give `resume`, `replay` or `cancel`")
        options = getattr(request, action)
        if options.run_id or getattr(options, "dry_run", False):
            raise fields.invalid(action, "in a batch it takes no `run_id` or `dry_run`")
        if not any("page_" not in field.name for field, _ in request.filter.ListFields()):
            raise fields.invalid("filter", "give at least one, or it would match every run")
        if not (request.rate == 0 or _SLOWEST_RATE <= request.rate < math.inf):
            raise fields.invalid("rate", "it must be at least one a day")
        command, wanted = getattr(commands, action)(options, ""), run_filter(request.filter)
        (key,) = request_keys(request)
        if earlier := await self._store.earlier_answer([key]):
            return pb.StartBatchResponse(batch=_show(await self._find(earlier)))
        runs: list[Any] = []
        columns = "id" if request.dry_run else "id, ended_at"
        async for found in search.find(self._store.database, wanted, columns, ""):
            runs += found.rows
            if len(runs) > _MOST_RUNS:
                message = f"more than {_MOST_RUNS:,} runs match"
                raise refusal("too_large", message, "Take them in parts, by their time.")
        if request.HasField("max_runs") and len(runs) > request.max_runs:
            message = f"{len(runs):,} runs match now, and not {request.max_runs:,}"
            raise Unmet(Problem("too_many_matches", message, "Look at them again."))
        if request.dry_run:
            return pb.StartBatchResponse(batch=pb.Batch(action=action, matched=len(runs)))
        flows = [wanted.flow] if wanted.flow else wanted.within
        batch = await self._store.batches.create(command, runs, request.rate, flows, key)
        return pb.StartBatchResponse(batch=_show(await self._find(batch)))

    async def GetBatch(self, request: pb.GetBatchRequest) -> pb.GetBatchResponse:
        batch = await self._named(request)
        if request.wait:
            await finish_batch(self._store, self._clock, batch.id)
            batch = await self._find(batch.id)
        return pb.GetBatchResponse(batch=_show(batch))

    async def ListBatchRuns(self, request: pb.ListBatchRunsRequest) -> pb.ListBatchRunsResponse:
        batch, after = await self._named(request), fields.id_token(request)
        found = self._store.batches.outcomes(batch.id, after, request.refused_only)
        runs, token = await fields.page(request.page_size, found, _outcome, lambda it: it.run)
        return pb.ListBatchRunsResponse(runs=runs, next_page_token=token)

    async def StopBatch(self, request: pb.StopBatchRequest) -> pb.StopBatchResponse:
        batch, keys = await self._named(request), request_keys(request)
        audit.describe(keys, batch.flows[0] if len(batch.flows) == 1 else "")
        await self._store.batches.stop(batch.id, keys)
        return pb.StopBatchResponse(batch=_show(await self._find(batch.id)))

    async def _named(self, request: Any) -> Batch:
        batch = await self._find(fields.text(request, "batch_id", required=True))
        token = CALLER.get().token
        if token.flows and not (batch.flows and set(batch.flows) <= set(token.flows)):
            raise authorization.beyond_flows(token, f"batch {batch.id}")
        return batch

    async def _find(self, batch_id: str) -> Batch:
        if (batch := await self._store.batches.read(batch_id)) is None:
            raise refusal("unknown_batch", f"there is no batch '{batch_id}'")
        return batch


def _show(batch: Batch) -> pb.Batch:
    return pb.Batch(
        id=batch.id,
        action=batch.action,
        by=batch.by,
        created_at=timestamp(batch.created_at),
        matched=batch.matched,
        done=batch.done,
        refused=batch.refused,
        remaining=batch.remaining,
    )


def _outcome(outcome: Outcome) -> pb.BatchRun:
    if isinstance(outcome.answer, Refused):
        return pb.BatchRun(run_id=outcome.run, problem=problem_message(outcome.answer.problems[0]))
    return pb.BatchRun(run_id=outcome.run, result_run_id=outcome.answer)
