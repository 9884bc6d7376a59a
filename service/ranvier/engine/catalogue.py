"""Finds the version that should answer a request."""

from difflib import get_close_matches

from ranvier.engine.served import Served
from ranvier.errors import BadInput, NotFound, Unavailable
from ranvier.runtime.repository import Deployment, Repository
from ranvier.tasks import DEFAULT_MODELS


class Catalogue:
    def __init__(self, repository: Repository[Served]) -> None:
        self._repository = repository

    @property
    def deployments(self) -> dict[str, Deployment[Served]]:
        return self._repository.deployments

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

    def route(self, name: str, version: str | None) -> tuple[Served, Served | None]:
        """The version that answers, and any to compare it with."""
        deployment = self._repository.deployments.get(name) or self.deployment(name)
        if deployment.only and not version:
            return deployment.only, None
        if version or not deployment.live_versions:
            return self.version(name, version), None
        served, main, shadow = deployment.choose(), deployment.live_versions[0], deployment.shadow
        if served is not main:
            return served, main
        return served, None if shadow is main else shadow

    def route_task(self, task: str, name: str | None, version: str | None) -> tuple[Served, Served | None]:
        name = name or self.default_model(task)
        served, rival = self.route(name, version)
        if task in served.tasks:
            return served, rival
        # A bare model.onnx that is added as a new version must not take the task's route away.
        able = [] if version else self._able(task, name)
        if not able:
            raise BadInput(
                f"model '{name}' cannot do the task '{task}'; its tasks: {', '.join(served.tasks) or 'none'}"
            )
        return able[-1], None

    def default_model(self, task: str) -> str:
        preferred = DEFAULT_MODELS[task]
        if preferred in self.deployments and self._able(task, preferred):
            return preferred
        for name in self.deployments:
            if self._able(task, name):
                return name
        raise NotFound(f"no model for the task '{task}' is loaded")

    def _able(self, task: str, name: str) -> list[Served]:
        return [served for served in self.deployments[name].versions.values() if task in served.tasks]
