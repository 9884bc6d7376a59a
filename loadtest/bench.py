"""`make bench`: Ranvier and its peers, side by side in interleaved rounds."""

import argparse
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from loadtest.contenders import (
    LIBRARIES,
    Contender,
    protocol_paths,
    start_library,
    start_peer,
    start_ranvier,
    start_with_all_on,
    start_with_subjects,
)
from loadtest.encoder_workloads import ENCODER_PEERS, encoder_workloads
from loadtest.environments import PACKAGES
from loadtest.results import Result, draw_chart, table
from loadtest.subjects import INT8_MLP
from loadtest.task_workloads import task_workloads
from loadtest.tensor_workloads import tensor_workloads
from loadtest.workloads import Entry, Workload

RANVIER_STARTS = ATTEMPTS = 3
CHOOSING_TRIALS = 3  # of each set-up that is in the running, after one to warm it
IN_THE_RUNNING = 0.6  # of its contender's best figure in the warm-up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--seconds", type=int, default=1, help="of each trial")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--peers", nargs="*", choices=list(PACKAGES), default=list(PACKAGES))
    parser.add_argument(
        "--peer", action="append", default=[], metavar="NAME=URL", help="a running server with digits-mlp"
    )
    parser.add_argument("--baseline", metavar="COMMIT", help="an earlier Ranvier to compare with")
    parser.add_argument("--only", nargs="*", default=[""], help="the workloads whose titles hold one of these")
    parser.add_argument("--output", type=Path, default=Path("reports"))
    options = parser.parse_args()

    start_up = _start_up(options.device)
    with ExitStack() as stack:
        paths = protocol_paths(INT8_MLP, forms=["json", "binary"])
        contenders = [Contender(*peer.split("=", 1), paths) for peer in options.peer]  # type: ignore[call-arg]
        device, folder = options.device, Path(stack.enter_context(TemporaryDirectory()))
        starts = [
            partial(start_with_subjects, device),
            partial(start_ranvier, "bentoml", device),
            partial(start_with_all_on, device, folder),
            *([partial(start_with_subjects, device, options.baseline)] if options.baseline else []),
            *(partial(start_peer, peer, device) for peer in options.peers if peer not in (*LIBRARIES, *ENCODER_PEERS)),
        ]
        for start in starts:
            contenders.append(contender := start())
            stack.callback(contender.stop)
        libraries = {name: stack.enter_context(start_library(name)) for name in LIBRARIES if name in options.peers}
        for contender in contenders:
            contender.wait_until_idle()
        options.output.mkdir(parents=True, exist_ok=True)
        results, report = [], ""
        encoders = encoder_workloads(options.peers, device, stack)
        for workload in chain(tensor_workloads(contenders, device), task_workloads(contenders, libraries), encoders):
            if any(part in workload.title for part in options.only):
                results.append(_measure(workload, options.rounds, options.seconds))
                report = f"{table(results)}\n{start_up}\n"
                (options.output / "bench.md").write_text(report)  # now, since a later row may fail
    if not results:
        raise SystemExit(f"no row's title holds any of {options.only}")
    print(report)
    draw_chart(results, options.output / "bench.png")


def _start_up(device: str) -> str:
    seconds, megabytes = [], []
    for _ in range(RANVIER_STARTS):
        process = start_ranvier("ranvier", device, grpc_port="").process
        assert process
        with process:
            seconds.append(time.monotonic() - process.started)
            megabytes.append(psutil.Process(process.children()[0].pid).memory_info().rss / 1e6)
    return f"With every bundled model: ready in {median(seconds):.1f} s, {max(megabytes):.0f} MB a worker."


def _measure(workload: Workload, rounds: int, seconds: int) -> Result:
    print(workload.title, flush=True)
    ways = defaultdict(list)
    for entry in workload.entries():
        ways[entry.name].append(entry)
    entries = [_best(workload, own) for own in ways.values()]
    figures: dict[str, list[float]] = {entry.name: [] for entry in entries}
    for turn in range(rounds):
        for entry in entries[turn % len(entries) :] + entries[: turn % len(entries)]:
            figures[entry.name].append(_trial(workload, entry, seconds))
    print(*(f"  {name}: {' '.join(f'{value:.0f}' for value in values)}" for name, values in figures.items()), sep="\n")
    return Result(workload, figures)


def _best(workload: Workload, ways: list[Entry]) -> Entry:
    """Checks and warms each of a contender's set-ups, and picks the best by interleaved trials."""

    def merit(entry: Entry, *, check: bool = False) -> float:
        figure = _trial(workload, entry, 1, check=check)
        return 1 / figure if workload.is_latency else figure

    warm = [merit(entry, check=True) for entry in ways]
    ways = [entry for entry, figure in zip(ways, warm, strict=True) if figure >= IN_THE_RUNNING * max(warm)]
    if len(ways) == 1:
        return ways[0]
    trials = zip(*([merit(entry) for entry in ways] for _ in range(CHOOSING_TRIALS)), strict=True)
    return max(zip(map(median, trials), ways, strict=True), key=lambda each: each[0])[1]


def _trial(workload: Workload, entry: Entry, seconds: int, *, check: bool = False) -> float:
    for _ in range(ATTEMPTS):
        try:
            if check:
                entry.check()
            measurement = entry.trial(seconds)
            if entry.contender:
                entry.contender.wait_until_idle()
            if measurement.failures > 0.1 * measurement.per_second * seconds:
                raise RuntimeError(f"{entry.name} failed {measurement.failures} requests")
            break
        except (OSError, RuntimeError, subprocess.CalledProcessError) as failure:
            if entry.contender is None:
                raise
            entry.contender.revive(failure)
    else:
        raise RuntimeError(f"{entry.name} keeps failing")
    return 1e6 * measurement.median_seconds if workload.is_latency else measurement.per_second


if __name__ == "__main__":
    main()
