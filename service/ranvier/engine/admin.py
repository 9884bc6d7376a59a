"""Loading, unloading and routing. Each only writes the model's `routing.json`, which every worker watches."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ranvier.engine.catalogue import Catalogue
from ranvier.engine.served import Served
from ranvier.engine.watcher import Watcher
from ranvier.errors import BadInput
from ranvier.runtime.deployment import Deployment
from ranvier.runtime.routing import Routing


@dataclass(frozen=True)
class Admin:
    catalogue: Catalogue
    watcher: Watcher

    async def load(self, name: str, parameters: Iterable[str]) -> None:
        for parameter in parameters:
            raise BadInput(f"the load parameter '{parameter[:100]}' is not supported; put the files in the repository")
        deployment = await self._current(name)
        if not deployment.routing.loaded:
            deployment = await self._save(name, deployment.routing.model_copy(update={"loaded": True}))
        elif deployment.failures:  # perhaps for want of memory
            deployment = await self._current(name, retry=True)
        newest = str(max(deployment.source.versions))
        if failure := deployment.failures.get("") or deployment.failures.get(newest):
            raise BadInput(f"cannot load version {newest} of '{name}': {failure}")

    async def unload(self, name: str) -> None:
        deployment = await self._current(name)
        await self._save(name, deployment.routing.model_copy(update={"loaded": False}))

    async def reroute(self, name: str, routing: Routing) -> Routing:
        """A routing that cannot be followed leaves the one before it in force."""
        before = await self._current(name)
        if missing := routing.versions - set(before.source.versions):
            raise BadInput(f"model '{name}' has no version {min(missing)}")
        after = await self._save(name, routing)
        for version in map(str, routing.versions if routing.loaded else ()):
            if version not in after.versions:
                await self._save(name, before.routing)
                raise BadInput(f"cannot load version {version} of '{name}': {' '.join(after.failures.values())}")
        return routing

    async def roll_back(self, name: str) -> Routing:
        """Gives all the traffic to the last working version before the newest one that has any."""
        deployment = await self._current(name)
        newest = max((int(served.model.version) for served in deployment.live_versions), default=0)
        earlier = [
            int(served.model.version) for served in deployment.live_versions if int(served.model.version) < newest
        ]
        unfit = {*deployment.failures, *(version for version, each in deployment.verdicts.items() if each.cause)}
        earlier = earlier or [v for v in deployment.source.versions if v < newest and str(v) not in unfit]
        if not earlier:
            raise BadInput(f"model '{name}' has no earlier version to roll back to")
        return await self.reroute(name, Routing(traffic={str(max(earlier)): 100}))

    async def _current(self, name: str, *, retry: bool = False) -> Deployment[Served]:
        await self.watcher.settle(name, retry=retry)  # its files may have been copied in a moment ago
        return self.catalogue.deployment(name)

    async def _save(self, name: str, routing: Routing) -> Deployment[Served]:
        """Raises unless the routing is then in force, and leaves no change behind that is not."""
        before = self.catalogue.deployment(name)
        _write(name, routing, before.source.routing_file)
        after = await self._current(name)
        if after.routing == routing:
            return after
        if failure := after.failures.get(""):
            _write(name, before.routing, before.source.routing_file)
        raise BadInput(
            f"the routing of '{name}' is not in force: {failure or 'its file has changed again, or is unread'}"
        )


def _write(name: str, routing: Routing, file: Path) -> None:
    try:
        routing.write(file)
    except OSError as error:
        raise BadInput(f"cannot write the routing of '{name}': {error.strerror}") from None
