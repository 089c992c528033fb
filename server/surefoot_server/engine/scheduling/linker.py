"""Finding the versions of the subflows that a new run will keep, and checking that they fit."""

from collections.abc import Mapping
from dataclasses import dataclass

from cachetools import LRUCache

from surefoot_server.engine.ports import Ports
from surefoot_server.engine.state import FlowStatus
from surefoot_server.flows import check_links
from surefoot_server.flows.model import CircuitBreaker, Flow
from surefoot_server.problems import Problem, Refused, Unmet, refusal


@dataclass(frozen=True, slots=True)
class Linked:
    flow: Flow
    version: int
    subflow_versions: dict[str, int]
    # Those that the flow and its subflows name.
    secret_names: frozenset[str]
    # The latest version's, whichever version runs. A draft has none.
    circuit_breaker: CircuitBreaker | None
    status: FlowStatus


@dataclass(frozen=True, slots=True)
class _Needs:
    flow: Flow
    subflows: list[str]
    has_plugins: bool


class Linker:
    def __init__(self, ports: Ports) -> None:
        self._store = ports.store
        self._executors = ports.executors
        self._needs: LRUCache[tuple[str, int], _Needs] = LRUCache(1024)
        self._passed: LRUCache[object, bool] = LRUCache(1024)

    async def find(self, name: str, version: int) -> tuple[int, FlowStatus]:
        """The version, where 0 stands for the latest."""
        status = await self._store.flow_status(name)
        latest = status.latest
        if version < 0 and not await self._store.has_version(name, version):
            raise refusal("unknown_flow", f"flow '{name}' has no draft {-version}")
        if version >= 0 and not latest:
            raise refusal("unknown_flow", f"no flow named '{name}' is published")
        if version > latest:
            raise refusal("unknown_flow", f"flow '{name}' has no version {version}")
        return version or latest, status

    async def link(self, name: str, version: int, drafts: Mapping[str, int]) -> Linked:
        """A version of a flow, with the latest of all the subflows that it can reach."""
        version, status = await self.find(name, version)
        needs = await self._needs_of(name, version)
        versions, missing = await self._reach(needs.subflows, drafts)
        if missing:
            message = f"the subflow '{min(missing)}' is not published"
            raise Unmet(Problem("unknown_subflow", message, "Publish it, and start the run again."))
        subflows = await self._flows(versions)
        if versions or needs.has_plugins:
            self._check(needs.flow, version, subflows, versions)
        named = (flow.secret_names or frozenset() for flow in (needs.flow, *subflows.values()))
        latest = await self._needs_of(name, status.latest) if version > 0 else None
        breaker = latest.flow.circuit_breaker if latest else None
        return Linked(needs.flow, version, versions, frozenset().union(*named), breaker, status)

    async def check_new(self, flow: Flow, with_subflows: bool = True) -> None:
        """Checks a flow that is about to be published, against those subflows that already are."""
        versions, _ = await self._reach(sorted(flow.subflows()) if with_subflows else [], {})
        subflows = await self._flows(versions) | {flow.name: flow}
        if problems := check_links(flow, subflows, self._executors.kinds()):
            raise Refused(*problems)

    def _check(
        self, flow: Flow, version: int, subflows: dict[str, Flow], versions: dict[str, int]
    ) -> None:
        kinds = self._executors.kinds()
        declared = tuple((kind, plugin.declarations) for kind, plugin in kinds.items())
        key = flow.name, version, tuple(versions.items()), declared
        if key not in self._passed:
            for each in (flow, *subflows.values()):
                if problems := check_links(each, subflows, kinds):
                    raise Unmet(*problems)
            self._passed[key] = True

    async def _reach(
        self, names: list[str], drafts: Mapping[str, int]
    ) -> tuple[dict[str, int], set[str]]:
        versions: dict[str, int] = {}
        missing: set[str] = set()
        unseen = list(names)
        while unseen:
            if (name := unseen.pop()) in versions:
                continue
            if name in drafts:
                version, _ = await self.find(name, drafts[name])
            else:
                status = await self._store.flow_status(name)
                version = 0 if status.retired else status.latest
            if not version:
                missing.add(name)
            else:
                versions[name] = version
                unseen += (await self._needs_of(name, version)).subflows
        return versions, missing

    async def _flows(self, versions: dict[str, int]) -> dict[str, Flow]:
        return {name: (await self._needs_of(name, at)).flow for name, at in versions.items()}

    async def _needs_of(self, name: str, version: int) -> _Needs:
        if (needs := self._needs.get((name, version))) is None:
            flow = await self._store.flow(name, version)
            has_plugins = any(step.kind == "plugin" for step in flow.all_steps())
            needs = self._needs[name, version] = _Needs(flow, sorted(flow.subflows()), has_plugins)
        return needs
