"""The calls that show executors and nodes."""

from collections.abc import Iterable

from surefoot.calls.base import CallGroup
from surefoot.records import (
    ExecutorInfo,
    NodeInfo,
)
from surefoot.rpc import MOST_PAGE_SIZE, Call, paged, unary
from surefoot.v1 import orchestrator_pb2 as api


class StatusCalls(CallGroup):
    @paged
    def executors(self) -> Call[Iterable[ExecutorInfo]]:
        """Lists the executors, with how busy they are."""
        request = api.ListExecutorsRequest(page_size=MOST_PAGE_SIZE)
        return Call(request, lambda page: map(self.record, page.executors))

    @unary
    def nodes(self) -> Call[list[NodeInfo]]:
        """Lists the nodes of a cluster, with what each owns."""
        return Call(api.ListNodesRequest(), lambda answer: list(map(self.record, answer.nodes)))

    @unary
    def queued(self) -> Call[dict[str, int]]:
        """Counts the steps that wait for an executor, by kind."""
        return Call(api.ListExecutorsRequest(page_size=1), lambda page: dict(page.queued))
