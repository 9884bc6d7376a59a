"""Keeps the loaded models in step with the files on disk.

`sync` runs off the event loop and ends by replacing one dictionary, so a request sees the old state or the
new. A version that is replaced finishes the requests that it holds, and is freed with the last of them.
"""

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from ranvier.errors import SetupError
from ranvier.manifest import read_record
from ranvier.runtime.layout import Source, find_sources
from ranvier.runtime.model import Model, load_model
from ranvier.runtime.routing import Routing
from ranvier.runtime.session import Hardware
from ranvier.runtime.triton_config import TritonConfig, read_config

log = logging.getLogger(__name__)


class HasModel(Protocol):
    @property
    def model(self) -> Model: ...


Served = TypeVar("Served", bound=HasModel)
AnyCall = TypeVar("AnyCall")


@dataclass(frozen=True)
class Deployment(Generic[Served]):
    """One model's loaded versions, and how its traffic is split between them."""

    source: Source
    routing: Routing
    versions: dict[str, Served] = field(default_factory=dict)  # oldest first
    failures: dict[str, str] = field(default_factory=dict)  # by version; "" for the model as a whole
    live_versions: Sequence[Served] = ()  # that take traffic, the largest share first
    shares: Sequence[float] = ()
    shadow: Served | None = None

    def share_out(self, calls: list[AnyCall]) -> list[list[AnyCall]]:
        """The calls of each live version, drawn at random."""
        own: list[list[AnyCall]] = [[] for _ in self.shares]
        for call, chosen in zip(calls, random.choices(own, self.shares, k=len(calls)), strict=True):
            chosen.append(call)
        return own


class Repository(Generic[Served]):
    def __init__(self, paths: Sequence[Path], keep: int, hardware: Hardware, serve: Callable[[Model], Served]) -> None:
        self.deployments: dict[str, Deployment[Served]] = {}
        self._paths, self._keep, self._hardware, self._serve = paths, keep, hardware, serve
        self._last_seen: dict[str, Source] | None = None
        self._attempts: dict[tuple[str, int], tuple[object, str | None]] = {}  # the files' state, and why it failed

    def sync(self) -> None:
        """Acts on a model's files once they have stood still since the last call: a copy may be under way."""
        seen = find_sources(self._paths)
        before, self._last_seen = seen if self._last_seen is None else self._last_seen, seen
        deployments = dict(self.deployments)
        for name in sorted({*seen, *deployments}):
            source, current = seen.get(name), deployments.get(name)
            if source != before.get(name) or (current and current.source == source):
                continue
            if source is None:
                del deployments[name]
            else:
                deployments[name] = self._deploy(name, source, current)
            self.deployments = dict(deployments)
        self._attempts = {
            (name, version): attempt
            for (name, version), attempt in self._attempts.items()
            if name in deployments and version in deployments[name].source.versions
        }

    def log_changes(self, before: dict[str, Deployment[Served]]) -> None:
        for name in before.keys() - self.deployments.keys():
            log.info("%s: removed", name)
        for name, now in self.deployments.items():
            was = before.get(name) or Deployment(now.source, Routing())
            for version, failure in now.failures.items() - was.failures.items():
                log.error("%s: %s%s", name, version and f"version {version} is not served: ", failure)
            if (now.versions, now.routing) != (was.versions, was.routing):
                main = f"; most traffic goes to {now.live_versions[0].model.version}" if len(now.versions) > 1 else ""
                log.info("%s: serving version %s%s", name, ", ".join(now.versions) or "none", main)

    def _deploy(self, name: str, source: Source, current: Deployment[Served] | None) -> Deployment[Served]:
        loaded = current.versions if current else {}
        try:
            routing = read_record(Routing, source.routing_file) or Routing()
            if not routing.loaded:
                return Deployment(source, routing)
            config = TritonConfig() if source.is_single_file else read_config(source.path)
        except SetupError as error:
            return _route(source, current.routing if current else Routing(), loaded, {"": str(error)})

        allowed, keep = config.allowed_versions(sorted(source.versions), self._keep)
        versions: dict[int, Served] = {}
        failures = {str(version): "there is no such version" for version in routing.versions - set(source.versions)}
        for version in sorted({*allowed, *routing.versions} & set(source.versions), reverse=True):
            if version in routing.versions or len(versions) < keep:
                served, failure = self._load(name, version, source, config, loaded)
                if served:
                    versions[version] = served
                if failure:
                    failures[str(version)] = failure
        if not versions and failures:  # what was serving goes on, even if its files are gone
            return _route(source, routing, loaded, failures)
        if not versions:
            failures[""] = "the version policy in config.pbtxt matches no version"
        return _route(source, routing, {str(version): versions[version] for version in sorted(versions)}, failures)

    def _load(
        self, name: str, version: int, source: Source, config: TritonConfig, loaded: dict[str, Served]
    ) -> tuple[Served | None, str | None]:
        """What serves as that version, and what is wrong with its files. A broken overwrite gives both."""
        path, stamp = source.versions[version]
        state, existing = (stamp, source.config_stamp), loaded.get(str(version))
        last_state, failure = self._attempts.get((name, version), (None, None))
        if last_state == state and (existing or failure):
            return existing, failure
        try:
            file = path if source.is_single_file else path / config.model_file
            model = load_model(name, version, file / "model.onnx" if file.is_dir() else file, config, self._hardware)
            if model.probe_failure and self._should_answer(model, version, source, config, loaded):
                raise SetupError(f"it fails on an input that the version before it answers: {model.probe_failure}")
            existing, failure = self._serve(model), None
        except Exception as error:  # whatever one model does, the others are served
            failure = str(error) if isinstance(error, SetupError) else repr(error)
        self._attempts[name, version] = state, failure
        return existing, failure

    def _should_answer(
        self, model: Model, version: int, source: Source, config: TritonConfig, loaded: dict[str, Served]
    ) -> bool:
        """Whether an earlier version with the same inputs answers a probe. Without one, there is no telling."""
        if model.manifest and model.manifest.samples:
            return False
        earlier = [served.model for served in loaded.values()]
        if not earlier and (older := [number for number in source.versions if number < version]):
            served, _ = self._load(model.name, max(older), source, config, loaded)
            earlier = [served.model] if served else []
        return any(other.probe and other.signature.inputs == model.signature.inputs for other in earlier)


def _route(
    source: Source, routing: Routing, versions: dict[str, Served], failures: dict[str, str]
) -> Deployment[Served]:
    """A share that names a version which is not loaded goes to the others."""
    if not versions:
        return Deployment(source, routing, failures=failures)
    shares = {version: share for version, share in routing.traffic.items() if share and version in versions}
    if not shares:
        shares = {[version for version in versions if version != routing.shadow or len(versions) == 1][-1]: 1}
    ranked = sorted(shares, key=shares.__getitem__, reverse=True)
    live_versions, shadow = [versions[version] for version in ranked], versions.get(routing.shadow or "")
    return Deployment(
        source, routing, versions, failures, live_versions, [shares[version] for version in ranked], shadow
    )
