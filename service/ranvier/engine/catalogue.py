"""Finds the version that should answer a request."""

from difflib import get_close_matches
from pathlib import Path

from msgspec import Struct

from ranvier.engine.served import Served
from ranvier.errors import BadInput, NotFound, Unavailable
from ranvier.runtime.deployment import Deployment
from ranvier.runtime.repository import Repository


class Share[AnyCall](Struct):
    """The calls that one version answers."""

    served: Served
    calls: list[AnyCall]
    repeat_on: Served | None = None  # a version whose answers are compared with these
    candidate: Served | None = None  # which of the two is the canary or shadow
    is_split: bool = False  # whether the traffic is, so that a canary may have to be rolled back


class Catalogue:
    def __init__(self, repository: Repository[Served]) -> None:
        self._repository = repository

    @property
    def deployments(self) -> dict[str, Deployment[Served]]:
        return self._repository.deployments

    @property
    def faults(self) -> dict[Path, str]:
        return self._repository.faults

    def loaded(self) -> list[Served]:
        return [served for deployment in self.deployments.values() for served in deployment.versions.values()]

    def deployment(self, name: str) -> Deployment[Served]:
        try:
            return self._repository.deployments[name]
        except KeyError:
            hints = [f"; did you mean '{close}'?" for close in get_close_matches(name[:100], self.deployments, n=1)]
            raise NotFound(f"there is no model '{name[:100]}'{''.join(hints)}") from None

    def version(self, name: str, version: str | None = None) -> Served:
        """With no version named, the one that takes the most traffic."""
        deployment = self.deployment(name)
        served = deployment.versions.get(version) if version else next(iter(deployment.live_versions), None)
        if served:
            return served
        if not deployment.routing.loaded:
            raise NotFound(f"model '{name}' is unloaded")
        if not deployment.versions or version in deployment.failures:
            reason = deployment.failures.get(version or "") or next(iter(deployment.failures.values()))
            raise Unavailable(f"model '{name}' is not ready: {reason}")
        raise NotFound(f"model '{name}' has no version '{version!s:.20}'; it serves {', '.join(deployment.versions)}")

    def route[AnyCall](
        self, name: str, version: str | None, task: str | None, calls: list[AnyCall]
    ) -> list[Share[AnyCall]]:
        """Shares the calls out among the versions that take traffic, or gives them all to the one that they name."""
        deployment = self.deployment(name)
        live, shadow = deployment.live_versions, deployment.shadow
        if version or not live:
            shares = [Share(self.version(name, version), calls)]
            shares[0].served.metrics.named += len(calls)
        elif len(live) == 1 and not shadow:
            shares = [Share(live[0], calls)]
        else:
            own = deployment.share_out(calls)
            shares = (
                [Share(live[0], own[0], None if shadow is live[0] else shadow, shadow, len(live) > 1)] if own[0] else []
            )
            for index in range(1, len(live)):
                shares += [Share(live[index], own[index], live[0], live[index], True)] if own[index] else []
        return [self._able_to(task, share, is_named=bool(version)) for share in shares] if task else shares

    def _able_to[AnyCall](self, task: str, share: Share[AnyCall], *, is_named: bool) -> Share[AnyCall]:
        """A bare model.onnx that is added as a new version must not take the task's route away."""
        name, tasks = share.served.model.name, share.served.tasks
        if task in tasks:
            return share
        if is_named or not (able := self._able(task, name)):
            raise BadInput(f"model '{name}' cannot do the task '{task}'; its tasks: {', '.join(tasks) or 'none'}")
        return Share(able[-1], share.calls)

    def default_model(self, task: str, preferred: str) -> str:
        if preferred in self.deployments and self._able(task, preferred):
            return preferred
        for name in self.deployments:
            if self._able(task, name):
                return name
        raise NotFound(f"no model for the task '{task}' is loaded")

    def version_for(self, task: str, name: str) -> Served:
        """The one that does most of that task."""
        return self._able_to(task, Share(self.version(name), []), is_named=False).served

    def _able(self, task: str, name: str) -> list[Served]:
        return [served for served in self.deployments[name].versions.values() if task in served.tasks]
