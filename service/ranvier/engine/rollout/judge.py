"""Brings all workers to one verdict on a version, and keeps it.

Each worker sees other requests, so each writes its opinion into the folder that they share. The first to see them all
writes the verdict there. A hold is also written beside the version, so that it outlasts a restart.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from ranvier.engine.rollout.replay import opinion
from ranvier.engine.served import Served
from ranvier.engine.snapshots import WorkerSnapshots
from ranvier.errors import SetupError
from ranvier.files import write_atomically
from ranvier.manifest import read_record
from ranvier.runtime.layout import Source, fingerprint
from ranvier.runtime.routing import Routing
from ranvier.runtime.verdict import Verdict
from ranvier.settings import Settings

POLL_SECONDS = 0.02


class WorkersJudge:
    def __init__(self, settings: Settings, shared: WorkerSnapshots) -> None:
        self._seconds, self._shared, self.is_closed = settings.trial_seconds, shared, False

    def known(self, name: str, source: Source, version: int, routing: Routing) -> Verdict | None:
        key, file = _key(name, source, version), _hold_file(source, version)
        verdict = Verdict(**found) if (found := self._shared.read(key)) else None
        if verdict is None and file:
            with suppress(SetupError):  # a damaged file holds nothing back
                verdict = read_record(Verdict, file)
        is_overruled = verdict and verdict.routing != fingerprint(source.routing_stamp)
        if verdict and verdict.cause and routing.names_for_traffic(str(version)) and is_overruled:
            verdict = verdict.model_copy(update={"cause": None, "reason": ""})
            self.record(name, source, version, verdict)
        return verdict

    def judge(self, source: Source, new: Served, serving: Served | None, *, is_start: bool) -> Verdict:
        name, version = new.model.name, int(new.model.version)
        key, verdict = _key(name, source, version), Verdict()
        if serving:
            try:
                verdict = opinion(new, serving, self._seconds, is_start=is_start)
            except Exception as error:  # a fault of ours, whose message may quote a caller's data
                reason = f"held back, since judging it failed with {type(error).__name__}; route to it by hand"
                verdict = Verdict(cause="failures", reason=reason)
            new.traffic.inherit(serving.traffic)
        verdict = verdict.model_copy(update={"routing": fingerprint(source.routing_stamp)})
        with suppress(OSError):  # with a full disk, each worker goes by its own opinion
            self._shared.write(own := f"{key}-{os.getpid()}", verdict.model_dump())
            verdict = verdict if is_start else self._of_all(key, verdict)
            if verdict.cause != "waiting":
                verdict = Verdict(**self._shared.claim(key, verdict.model_dump()))
                self._shared.remove(own)
        if verdict.cause not in (None, "waiting"):
            _keep(source, version, verdict)
        return verdict

    def record(self, name: str, source: Source, version: int, verdict: Verdict) -> None:
        """In place of any earlier verdict."""
        verdict = verdict.model_copy(update={"routing": fingerprint(source.routing_stamp)})
        with suppress(OSError):
            self._shared.write(_key(name, source, version), verdict.model_dump())
        _keep(source, version, verdict)

    def _of_all(self, key: str, own: Verdict) -> Verdict:
        """An opinion from real requests outweighs one without, and then a hold outweighs a pass."""
        give_up = time.monotonic() + self._seconds
        while not (decided := self._shared.read(key)):
            others = [self._shared.read(f"{key}-{worker}") for worker in self._shared.living_others()]
            if all(others) or self.is_closed or time.monotonic() > give_up:
                break
            time.sleep(POLL_SECONDS)
        else:
            return Verdict(**decided)
        opinions = [own, *(Verdict(**each) for each in others if each)]
        return max(opinions, key=lambda each: (each.requests > 0, each.cause is not None, each.requests))


def _key(name: str, source: Source, version: int) -> str:
    files = fingerprint(source.versions[version][1], source.config_stamp)
    return f"verdict-{hashlib.sha256(name.encode()).hexdigest()[:16]}-{version}-{files}"


def _hold_file(source: Source, version: int) -> Path | None:
    """A single file has no other version to serve after a restart."""
    files = fingerprint(source.versions[version][1], source.config_stamp)
    return None if source.is_single_file else source.path / f"{version}.held-{files}.json"


def _keep(source: Source, version: int, verdict: Verdict) -> None:
    if file := _hold_file(source, version):
        with suppress(OSError):  # the repository may be read-only
            for other in source.path.glob(f"{version}.held-*.json"):
                if other != file or not verdict.cause:
                    other.unlink(missing_ok=True)
            if verdict.cause:
                write_atomically(file, verdict.model_dump_json().encode() + b"\n", durable=True)
