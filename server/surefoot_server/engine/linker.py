"""Finding the versions of the subflows that a new run will keep, and checking that they fit."""

from functools import lru_cache

from surefoot_server.engine.world import World
from surefoot_server.flows import check_links
from surefoot_server.flows.model import Flow
from surefoot_server.problems import Problem, Refused, Unmet, refusal


class Linker:
    def __init__(self, world: World) -> None:
        self._world = world
        self._records = world.records
        self._needs = lru_cache(maxsize=1024)(self._find_needs)
        self._check = lru_cache(maxsize=1024)(self._check_versions)

    def find(self, name: str, version: int) -> int:
        """The number of a published version. 0 stands for the latest."""
        latest = self._records.latest_version(name)
        if latest is None:
            raise refusal("unknown_flow", f"no flow named '{name}' is published")
        if version > latest:
            raise refusal("unknown_flow", f"flow '{name}' has no version {version}")
        return version or latest

    def link(self, name: str, version: int) -> tuple[Flow, int, dict[str, int]]:
        """A version of a flow, with the latest of all the subflows that it can reach."""
        version = self.find(name, version)
        called, has_plugins = self._needs(name, version)
        versions, missing = self._reach(called)
        if missing:
            message = f"the subflow '{min(missing)}' is not published"
            raise Unmet(Problem("unknown_subflow", message, "Publish it, and start the run again."))
        if versions or has_plugins:
            kinds = self._world.executors.kinds().items()
            declared = tuple((kind, plugin.declarations) for kind, plugin in kinds)
            self._check(name, version, tuple(versions.items()), declared)
        return self._records.flow(name, version), version, versions

    def check_new(self, flow: Flow) -> None:
        """Checks a flow that is about to be published, against those subflows that already are."""
        versions, _ = self._reach(frozenset(flow.subflows()))
        subflows = {name: self._records.flow(name, version) for name, version in versions.items()}
        if problems := check_links(
            flow, subflows | {flow.name: flow}, self._world.executors.kinds()
        ):
            raise Refused(*problems)

    def _reach(self, names: frozenset[str]) -> tuple[dict[str, int], set[str]]:
        versions: dict[str, int] = {}
        missing: set[str] = set()
        unseen = sorted(names)
        while unseen:
            name = unseen.pop()
            version = self._records.latest_version(name)
            if version is None:
                missing.add(name)
            elif name not in versions:
                versions[name] = version
                unseen += sorted(self._needs(name, version)[0])
        return versions, missing

    def _find_needs(self, name: str, version: int) -> tuple[frozenset[str], bool]:
        flow = self._records.flow(name, version)
        return frozenset(flow.subflows()), any(step.kind == "plugin" for step in flow.all_steps())

    def _check_versions(
        self, name: str, version: int, versions: tuple[tuple[str, int], ...], _declared: object
    ) -> None:
        """`_declared` is only part of the key under which a pass is remembered."""
        subflows = {subflow: self._records.flow(subflow, number) for subflow, number in versions}
        for flow in (self._records.flow(name, version), *subflows.values()):
            if problems := check_links(flow, subflows, self._world.executors.kinds()):
                raise Unmet(*problems)
