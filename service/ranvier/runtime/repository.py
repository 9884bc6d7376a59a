"""Keeps the loaded models in step with the files on disk.

Each model changes on a thread of its own, so a slow load holds up no other. A change ends by replacing one dictionary,
so a request sees the old state or the new. A version that is replaced finishes the requests that it holds.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from ranvier.errors import printable
from ranvier.runtime.deployment import Deployer, Deployment, HasModel
from ranvier.runtime.layout import Scan, Source, scan
from ranvier.runtime.model import ModelFiles
from ranvier.runtime.routing import Routing
from ranvier.runtime.verdict import Judge

log = logging.getLogger(__name__)

MOST_LOADING = 8
PATIENCE_SECONDS = 2  # loads take turns, which bounds their memory, unless one takes longer than this


class Repository[Served: HasModel]:
    def __init__(
        self,
        paths: Sequence[Path],
        keep: int,
        load: Callable[[ModelFiles], Served],
        name: str | None = None,
        judge: Judge[Served] | None = None,
    ) -> None:
        """Where the paths hold one model, it is served as `name`."""
        self.deployments: dict[str, Deployment[Served]] = {}
        self.faults: dict[Path, str] = {}  # entries that are no model
        self.is_logging, self.changes_made = False, 0
        self._paths, self._keep, self._load, self._name = paths, keep, load, name
        self._last_seen: Scan | None = None
        self._deployers: dict[str, Deployer[Served]] = {}
        self._changes: dict[str, Future[None]] = {}
        self._judge = judge
        self._to_redo: dict[str, bool] = {}  # models to deploy again, and whether to try their failed versions too
        self._threads, self._replacing = ThreadPoolExecutor(MOST_LOADING, "ranvier-load"), threading.Lock()

    @property
    def is_changing(self) -> bool:
        return not all(change.done() for change in self._changes.values())

    def load_all(self) -> None:
        self.sync()
        for change in self._changes.values():
            change.result()

    def retry(self, name: str) -> None:
        """Has the next `sync` try the model's failed versions again, though their files are the same."""
        self._to_redo[name] = True

    def reconsider(self, name: str) -> None:
        """Has the next `sync` ask again which of the model's versions may take traffic."""
        self._to_redo.setdefault(name, False)

    def sync(self) -> set[str]:
        """Acts on a model's files once they have stood still since the last call: a copy may be under way.

        Returns the models that do not yet match their files.
        """
        seen = self._scan()
        before, self._last_seen = self._last_seen or seen, seen
        self._note_faults(dict(seen.faults.items() & before.faults.items()))
        self._changes = {name: change for name, change in self._changes.items() if not change.done()}
        behind = set()
        for name in sorted({*seen.sources, *self.deployments}):
            source, current = seen.sources.get(name), self.deployments.get(name)
            if current and not source and any(map(current.source.path.is_relative_to, seen.faults)):
                continue  # what was serving goes on while its files cannot be read
            if name in self._changes or source != before.sources.get(name):
                behind.add(name)
            elif not current or current.source != source or name in self._to_redo:
                change = self._changes[name] = self._threads.submit(
                    self._change, name, source, self._to_redo.pop(name, False)
                )
                if wait([change], PATIENCE_SECONDS).not_done:
                    behind.add(name)
        return behind

    def start_logging(self) -> None:
        """From what is loaded now."""
        self.is_logging, (faults, self.faults) = True, (self.faults, {})
        self._note_faults(faults)
        for name, deployment in self.deployments.items():
            _log_change(name, None, deployment)

    def _scan(self) -> Scan:
        """A model that was given the name keeps it when others join it."""
        seen = scan(self._paths, {deployment.source.path for deployment in self.deployments.values()})
        if self._name and self._name not in seen.sources:
            named = self.deployments.get(self._name)
            for own_name, source in list(seen.sources.items()):
                if len(seen.sources) == 1 or (named and source.path == named.source.path):
                    seen.sources[self._name] = seen.sources.pop(own_name)
        return seen

    def _change(self, name: str, source: Source | None, is_retry: bool) -> None:
        before, after = self.deployments.get(name), None
        deployer = self._deployers.pop(name, None) or Deployer(name, self._keep, self._load, self._judge)
        if source:
            if is_retry:
                deployer.forget_failures()
            self._deployers[name], after = deployer, deployer.deploy(source, before)
        with self._replacing:
            changed = self.deployments | {name: after}
            self.deployments = {name: each for name in sorted(changed) if (each := changed[name])}
            self.changes_made += 1
        if self.is_logging:
            _log_change(name, before, after)

    def _note_faults(self, faults: dict[Path, str]) -> None:
        for path, fault in faults.items() - self.faults.items() if self.is_logging else ():
            log.error("%s is not served: %s", printable(str(path)), fault)
        self.faults = faults


def _log_change[Served: HasModel](name: str, before: Deployment[Served] | None, now: Deployment[Served] | None) -> None:
    if now is None:
        log.info("%s: removed", name)
        return
    was = before or Deployment(now.source, Routing())
    for version, failure in now.failures.items() - was.failures.items():
        log.error("%s: %s%s", name, version and f"version {version} is not served: ", failure)
    for version, verdict in now.verdicts.items():
        if verdict != was.verdicts.get(version) and str(verdict):
            log.log(logging.WARNING if verdict.cause else logging.INFO, "%s: version %s: %s", name, version, verdict)
    if (now.versions, now.routing, now.live_versions) != (was.versions, was.routing, was.live_versions):
        main = f"; most traffic goes to {now.live_versions[0].model.version}" if len(now.versions) > 1 else ""
        log.info("%s: serving version %s%s", name, ", ".join(now.versions) or "none", main)
