"""Works out which of one model's versions serve, and loads them."""

import os
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ranvier.errors import SetupError, printable
from ranvier.manifest import read_record
from ranvier.runtime.layout import Source
from ranvier.runtime.model import Model, ModelFiles
from ranvier.runtime.routing import Routing
from ranvier.runtime.triton_config import TritonConfig, read_config


class HasModel(Protocol):
    @property
    def model(self) -> Model: ...


@dataclass(frozen=True)
class Deployment[Served: HasModel]:
    """One model's loaded versions, and how its traffic is split between them."""

    source: Source
    routing: Routing
    versions: dict[str, Served] = field(default_factory=dict)  # oldest first
    failures: dict[str, str] = field(default_factory=dict)  # by version; "" for the model as a whole
    live_versions: Sequence[Served] = ()  # that take traffic, the largest share first
    shares: Sequence[float] = ()
    shadow: Served | None = None

    def share_out[AnyCall](self, calls: list[AnyCall]) -> list[list[AnyCall]]:
        """The calls of each live version, drawn at random."""
        own: list[list[AnyCall]] = [[] for _ in self.shares]
        for call, chosen in zip(calls, random.choices(own, self.shares, k=len(calls)), strict=True):
            chosen.append(call)
        return own


class Deployer[Served: HasModel]:
    """It remembers what failed, so that unchanged files are not tried again."""

    def __init__(self, name: str, keep: int, load: Callable[[ModelFiles], Served]) -> None:
        self._name, self._keep, self._load_files = name, keep, load
        self._attempts: dict[int, tuple[object, str | None]] = {}  # by version: the files' state, and why it failed

    def forget_failures(self) -> None:
        self._attempts = {version: attempt for version, attempt in self._attempts.items() if not attempt[1]}

    def deploy(self, source: Source, current: Deployment[Served] | None) -> Deployment[Served]:
        loaded = current.versions if current else {}
        self._attempts = {version: each for version, each in self._attempts.items() if version in source.versions}
        try:
            routing = read_record(Routing, source.routing_file) or Routing()
            if not routing.loaded:
                return Deployment(source, routing)
            config = TritonConfig() if source.is_single_file else read_config(source.path)
        except Exception as error:  # whatever one model does, the others are served
            return _route(source, current.routing if current else Routing(), loaded, {"": _reason(error)})

        allowed, keep = config.allowed_versions(sorted(source.versions), self._keep)
        versions: dict[int, Served] = {}
        failures = {str(version): "there is no such version" for version in routing.versions - set(source.versions)}
        for version in sorted({*allowed, *routing.versions} & set(source.versions), reverse=True):
            if version in routing.versions or len(versions) < keep:
                served, failure = self._load(version, source, config, loaded)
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
        self, version: int, source: Source, config: TritonConfig, loaded: dict[str, Served]
    ) -> tuple[Served | None, str | None]:
        """What serves as that version, and what is wrong with its files. A broken overwrite gives both."""
        path, stamp = source.versions[version]
        state, existing = (stamp, source.config_stamp), loaded.get(str(version))
        last_state, failure = self._attempts.get(version, (None, None))
        if last_state == state and (existing or failure):
            return existing, failure
        try:
            file = path if source.is_single_file else path / config.model_file
            file, folder = file / "model.onnx" if os.path.isdir(file) else file, None if file == path else source.path
            served = self._load_files(ModelFiles(self._name, version, file, folder, sum(each[2] for each in stamp)))
            refusal = served.model.findings.probe_failure
            if refusal and self._should_answer(served.model, version, source, config, loaded):
                raise SetupError(f"it fails on an input that the version before it answers: {refusal}")
            existing, failure = served, None
        except Exception as error:
            failure = _reason(error)
        self._attempts[version] = state, failure
        return existing, failure

    def _should_answer(
        self, model: Model, version: int, source: Source, config: TritonConfig, loaded: dict[str, Served]
    ) -> bool:
        """Whether an earlier version with the same inputs answers a probe. Without one, there is no telling."""
        if model.manifest and model.manifest.samples:
            return False
        earlier = [served.model for served in loaded.values()]
        if not earlier and (older := [number for number in source.versions if number < version]):
            served, _ = self._load(max(older), source, config, loaded)
            earlier = [served.model] if served else []
        return any(other.findings.probe and other.signature.inputs == model.signature.inputs for other in earlier)


def _reason(error: Exception) -> str:
    return printable(str(error) if isinstance(error, SetupError) else repr(error))


def _route[Served: HasModel](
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
