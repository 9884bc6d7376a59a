"""Works out which of one model's versions serve, and loads them."""

import math
import os
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from ranvier.errors import SetupError, printable
from ranvier.manifest import read_record
from ranvier.runtime.layout import Source
from ranvier.runtime.model import Model, ModelFiles
from ranvier.runtime.routing import Routing
from ranvier.runtime.triton_config import TritonConfig, read_config
from ranvier.runtime.verdict import Judge, Verdict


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
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by version

    def share_out[AnyCall](self, calls: list[AnyCall]) -> list[list[AnyCall]]:
        """The calls of each live version, drawn at random."""
        own: list[list[AnyCall]] = [[] for _ in self.shares]
        for call, chosen in zip(calls, random.choices(own, self.shares, k=len(calls)), strict=True):
            chosen.append(call)
        return own


@dataclass
class _Choice[Served: HasModel]:
    """A deployment while its versions are gone through, from the newest."""

    source: Source
    routing: Routing
    config: TritonConfig
    loaded: dict[str, Served]  # before
    serving: Served | None
    versions: dict[str, Served] = field(default_factory=dict)
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    main: Served | None = None  # where the routing leaves that open

    def is_held(self, version: str) -> bool:
        return version in self.verdicts and self.verdicts[version].cause is not None


class Deployer[Served: HasModel]:
    """It remembers what failed, so that unchanged files are not tried again."""

    def __init__(self, name: str, keep: int, load: Callable[[ModelFiles], Served], judge: Judge[Served] | None) -> None:
        self._name, self._keep, self._load_files, self._judge = name, keep, load, judge
        self._attempts: dict[int, tuple[object, str | None]] = {}  # by version: the files' state, and why it failed
        self._set_aside: dict[int, Served] = {}  # what was written over the serving version, and is held back

    def forget_failures(self) -> None:
        self._attempts = {version: attempt for version, attempt in self._attempts.items() if not attempt[1]}

    def deploy(self, source: Source, current: Deployment[Served] | None) -> Deployment[Served]:
        loaded = dict(current.versions) if current else {}
        self._attempts = {version: each for version, each in self._attempts.items() if version in source.versions}
        self._set_aside = {version: each for version, each in self._set_aside.items() if version in source.versions}
        try:
            routing = read_record(Routing, source.routing_file) or Routing()
            if not routing.loaded:
                return Deployment(source, routing)
            config = TritonConfig() if source.is_single_file else read_config(source.path)
        except Exception as error:  # whatever one model does, the others are served
            if current and current.versions:
                return replace(current, source=source, failures={"": _reason(error)})
            return Deployment(source, current.routing if current else Routing(), failures={"": _reason(error)})

        allowed, keep = config.allowed_versions(sorted(source.versions), self._keep)
        failures = {str(version): "there is no such version" for version in routing.versions - set(source.versions)}
        choice = _Choice(source, routing, config, loaded, next(iter(current.live_versions), None) if current else None)
        named = routing.versions | ({int(routing.canary.version)} if routing.canary else set())
        newest = int(routing.canary.version) if routing.canary else math.inf
        usable = held = 0
        for version in sorted({*(v for v in allowed if v <= newest), *named} & set(source.versions), reverse=True):
            known = self._judge and self._judge.known(self._name, source, version, routing)
            if known:
                choice.verdicts[str(version)] = known
            if version not in named and (usable >= keep or (known and known.cause and held >= keep)):
                continue
            served, failure = self._load(version, source, config, loaded)
            if failure:
                failures[str(version)] = failure
            if served:
                is_held = self._consider(served, choice)
                usable, held = usable + (not is_held and version != newest), held + is_held
        if not choice.versions and failures and current:  # what was serving goes on, even if its files are gone
            choice.versions, choice.main = dict(reversed(loaded.items())), choice.serving
        if not choice.versions and not failures:
            failures[""] = "the version policy in config.pbtxt matches no version"
        return replace(_route(choice), failures=failures)

    def _consider(self, served: Served, choice: _Choice[Served]) -> bool:
        """Makes it the main version if it is the newest that may be. Returns whether it is held back."""
        version, routing, serving = served.model.version, choice.routing, choice.serving
        choice.versions[version] = served
        is_automatic = not any(routing.traffic.get(str(each)) for each in choice.source.versions)
        is_in_line = is_automatic and version != routing.shadow and not routing.names_for_traffic(version)
        if choice.main or not is_in_line:
            return choice.is_held(version)
        if served is serving:
            choice.main = served
            return False
        is_older = serving is not None and int(version) < int(serving.model.version)  # as when the newest is deleted
        if self._judge and version not in choice.verdicts and not is_older:
            rival = serving or self._earlier(served, choice)
            choice.verdicts[version] = self._judge.judge(choice.source, served, rival, is_start=serving is None)
        if not choice.is_held(version):
            choice.main = served
            return False
        if serving and serving.model.version == version:
            self._set_aside[int(version)], choice.versions[version], choice.main = served, serving, serving
        return True

    def _earlier(self, served: Served, choice: _Choice[Served]) -> Served | None:
        """At a start, the version before is loaded to judge by only where this one gives cause for doubt."""
        findings, number = served.model.findings, int(served.model.version)
        older = [version for version in choice.source.versions if version < number]
        if not (older and (findings.probe_failure or findings.has_nan_weights)):
            return None
        earlier, _ = self._load(max(older), choice.source, choice.config, choice.loaded)
        if earlier:
            choice.loaded[earlier.model.version] = earlier
        return earlier

    def _load(
        self, version: int, source: Source, config: TritonConfig, loaded: dict[str, Served]
    ) -> tuple[Served | None, str | None]:
        """What serves as that version, and what is wrong with its files. A broken overwrite gives both."""
        path, stamp = source.versions[version]
        state, existing = (stamp, source.config_stamp), loaded.get(str(version))
        last_state, failure = self._attempts.get(version, (None, None))
        if last_state == state and (existing or failure):
            return self._set_aside.get(version, existing), failure
        self._set_aside.pop(version, None)
        try:
            file = path / config.model_file if os.path.isdir(path) else path
            file, folder = file / "model.onnx" if os.path.isdir(file) else file, None if file == path else source.path
            files = ModelFiles(self._name, version, file, folder, sum(each[2] for each in stamp))
            existing, failure = self._load_files(files), None
        except Exception as error:
            failure = _reason(error)
        self._attempts[version] = state, failure
        return existing, failure


def _reason(error: Exception) -> str:
    return printable(str(error) if isinstance(error, SetupError) else repr(error))


def _route[Served: HasModel](choice: _Choice[Served]) -> Deployment[Served]:
    """A share that names a version which is not loaded, or is a canary that was rolled back, goes to the others."""
    source, routing, serving = choice.source, choice.routing, choice.serving
    versions, verdicts = dict(choice.versions), choice.verdicts
    if not versions:
        return Deployment(source, routing)
    free = [version for version in versions if not choice.is_held(version)]
    shares = {version: share for version, share in routing.traffic.items() if share and version in free}
    if not shares:
        # With every version held back, what was serving goes on, even if its files are gone.
        fallback = [versions[v] for v in free if v != routing.shadow] or [serving or next(iter(versions.values()))]
        main = choice.main or fallback[0]
        versions.setdefault(main.model.version, main)
        shares = {main.model.version: 100}
        if (canary := routing.canary) and canary.version in free and canary.version not in shares:
            shares = {main.model.version: 100 - canary.percent, canary.version: canary.percent}
    ranked = sorted(shares, key=lambda version: (-shares[version], int(version)))
    live_versions, shadow = [versions[version] for version in ranked], versions.get(routing.shadow or "")
    ordered = {version: versions[version] for version in sorted(versions, key=int)}
    return Deployment(source, routing, ordered, {}, live_versions, [shares[each] for each in ranked], shadow, verdicts)
