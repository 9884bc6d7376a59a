"""Watches the canaries, and the versions that wait for a real request."""

import math
from typing import NamedTuple

from ranvier.engine.core import Engine
from ranvier.engine.served import Served
from ranvier.monitoring.metrics import count_and_sum
from ranvier.runtime.deployment import Deployment
from ranvier.runtime.verdict import Verdict

SURPRISE = math.log(1e6)  # a fair canary fails so often by chance at most once in a million looks
LEAST_RATIO, LEAST_EXCESS = 2, 0.01  # of its share of bad answers over the main version's


class Tally(NamedTuple):
    requests: int
    bad: int  # failed, or answered with NaN or infinity
    named: int

    @classmethod
    def of(cls, served: Served) -> Tally:
        metrics = served.metrics
        answered, failed = (count_and_sum(each.snapshot())[0] for each in (metrics.succeeded, metrics.failed))
        return cls(answered + failed, failed + metrics.non_finite, metrics.named)


class Supervision:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._starts: dict[str, tuple[object, list[Tally]]] = {}  # by model: its split, and the counts when that began

    def look(self) -> None:
        deployments = self._engine.catalogue.deployments
        self._starts = {name: start for name, start in self._starts.items() if name in deployments}
        for name, deployment in deployments.items():
            waiting = [version for version, verdict in deployment.verdicts.items() if verdict.cause == "waiting"]
            canaries = [served.model.version for served in deployment.live_versions[1:]]
            self._watch_canaries(name, deployment)
            has_evidence = waiting and deployment.live_versions[0].traffic.recent()
            if has_evidence or any(self._is_decided(name, deployment, version) for version in waiting + canaries):
                self._engine.repository.reconsider(name)

    def _is_decided(self, name: str, deployment: Deployment[Served], version: str) -> bool:
        """Anew, perhaps by another worker."""
        if int(version) not in deployment.source.versions:
            return False
        verdict = self._engine.judge.known(name, deployment.source, int(version), deployment.routing)
        return verdict is not None and verdict != deployment.verdicts.get(version)

    def _watch_canaries(self, name: str, deployment: Deployment[Served]) -> None:
        if len(live := deployment.live_versions) < 2:
            self._starts.pop(name, None)
            return
        split, now = (list(map(id, live)), deployment.source.routing_stamp), list(map(Tally.of, live))
        if name not in self._starts or self._starts[name][0] != split:
            self._starts[name] = split, now
        main, *others = (
            Tally(*(a - b for a, b in zip(one, start, strict=True))) for one, start in zip(now, self._starts[name][1])
        )
        for served, tally in zip(live[1:], others):
            # Anyone may ask for it by number with a bad request, so each of those is forgiven a failure.
            own = Tally(tally.requests - tally.named, tally.bad - tally.named, 0)
            if is_clearly_worse(own, main) and (version := int(served.model.version)) in deployment.source.versions:
                reason = (
                    f"rolled back, since {own.bad} of its {own.requests} requests failed or gave NaN or infinity, "
                    f"against {main.bad} of version {live[0].model.version}'s {main.requests}. Put right its files, "
                    "or set the routing again to give it another try"
                )
                self._engine.judge.record(name, deployment.source, version, Verdict(cause="canary", reason=reason))


def is_clearly_worse(canary: Tally, main: Tally) -> bool:
    """Requests are shared out at random, so bad ones would be too. Chernoff's bound says how unlikely the split is."""
    if min(canary.bad, canary.requests, main.requests) <= 0:
        return False
    own, usual = canary.bad / canary.requests, main.bad / main.requests
    if own < max(LEAST_RATIO * usual, usual + LEAST_EXCESS):
        return False
    bad, requests = canary.bad + main.bad, canary.requests + main.requests
    surprise = sum(x.bad * math.log(x.bad / bad / (x.requests / requests)) for x in (canary, main) if x.bad)
    return surprise > SURPRISE
